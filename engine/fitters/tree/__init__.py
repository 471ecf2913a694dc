"""A pruned context tree."""
