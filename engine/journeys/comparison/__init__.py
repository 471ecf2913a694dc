"""Where behaviour differs."""
