"""The plan from a log to its trails, and the backends that run it."""
