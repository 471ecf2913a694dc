"""Lift: the conversions that a state gains or loses, from a model of what trails do at each step."""
