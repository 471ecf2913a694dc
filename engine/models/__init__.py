"""The one shape of a model, and everything that uses it."""
