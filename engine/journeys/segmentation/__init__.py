"""Which kinds of user there are."""
