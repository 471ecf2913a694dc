"""Renders SQL and runs it on each engine, and writes what it gives to files."""
