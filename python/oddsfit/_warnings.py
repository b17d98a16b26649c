"""The package's warning categories."""


class SeparationWarning(UserWarning):
    """The likelihood has no maximum, so some coefficients are infinite."""


class UnseenLevelWarning(UserWarning):
    """Some rows have no prediction, as they have a level that the training data lacks."""
