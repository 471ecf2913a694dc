"""Which trails a model finds likeliest."""
