"""Who gets how far through a series of steps, and what those who stop have in common."""
