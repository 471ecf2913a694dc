"""Reads files and frames as events, or as whole trails."""
