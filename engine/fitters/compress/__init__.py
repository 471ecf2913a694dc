"""The compressed maximum-likelihood chain."""
