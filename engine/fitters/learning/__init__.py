"""How the adaptive model learns: exercises from held-out trails, descent, and the test that a network must pass."""
