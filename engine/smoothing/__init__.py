"""The smoothing formula, and its tuning on held-out folds."""
