"""The chain, adjusted by the whole trail so far."""
