"""Cloned states."""
