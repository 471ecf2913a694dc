"""Why history gains: a file for each cause, and the examination that shares the gain out among them."""
