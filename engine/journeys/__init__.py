"""A package for each question about users' journeys."""
