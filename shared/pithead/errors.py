"""Errors whose message is written for the user."""

DISK_IS_FULL = "The disk is full"


class PitheadError(Exception):
    """Something the user can read and act on. Any other exception is a fault of Pithead's."""


class InputError(PitheadError):
    """A file, parameter or row that cannot be used. The message names the cause and the fix."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFoundError(PitheadError):
    """No dataset, job, table, schedule or model goes by that name."""


class ConflictError(PitheadError):
    """The request is sound, but not in the present state: the job has ended, or the data is in use."""


class StorageError(PitheadError):
    """The storage refused a request, or stayed away. It says nothing about the data."""
