"""A module or a package for each method of `fit`."""
