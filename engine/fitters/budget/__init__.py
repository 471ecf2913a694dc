"""An order for each state, within a budget."""
