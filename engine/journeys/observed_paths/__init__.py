"""The paths that were really taken."""
