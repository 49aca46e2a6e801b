"""Errors that every domain may raise."""


class UserError(Exception):
    """Something that the person running citriage can fix. The message says what."""


class Postponed(Exception):
    """The work cannot be done yet. It is no failure: the task runs again after `seconds`."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


class RemoteError(Exception):
    """A request to GitHub or a CI system failed. `status` is None when no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether the answer was no, so that nothing happened and asking again will not help."""
        return self.status is not None and self.status < 500


class LogStoreError(OSError):
    """The log store is down, or refused. The message is for readers too, so it names no address."""


class RateLimited(Postponed):
    """Not a RemoteError: code that tolerates a failed look-up must still wait this out."""
