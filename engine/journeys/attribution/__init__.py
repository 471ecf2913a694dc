"""What leads to a goal."""
