"""The order sweep and its verdict."""
