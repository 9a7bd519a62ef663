"""The error that users are meant to read."""


class TopicTiltError(ValueError):
    """A problem with the input or the settings. The message names the cause and the remedy."""


class DriftWarning(UserWarning):
    """New texts use many words that the training texts did not."""
