"""The two ways in which a run ends early."""


class UserError(ValueError):
    """Something the user can put right. The message names the cause and the remedy."""


class Cancelled(Exception):
    """The user stopped the run."""

    def __init__(self, message: str = "Cancelled by the user; nothing was written.") -> None:
        super().__init__(message)
