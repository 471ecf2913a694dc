"""The errors that a user can fix."""


class TrailchainError(Exception):
    """A mistake in the input or the options. The message names the cause and the remedy."""
