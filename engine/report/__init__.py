"""The whole study of a log as one page."""
