"""Every error that gradebox raises, named for the boundary that failed. None of them is ever a grade."""

from collections.abc import Sequence


class GradeboxError(Exception):
    """The base of the tree. `item` is the index, in its batch, of the item at fault, if one is."""

    code = "internal_error"
    status = 500

    def __init__(self, message: str, *, item: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.item = item

    def renumbered(self, positions: Sequence[int]) -> "GradeboxError":
        """The same error for a larger batch, in which this batch's items stand at `positions`."""
        return type(self)(self.message, item=None if self.item is None else positions[self.item])


class FileError(GradeboxError):
    """An item or problem file cannot be read. The message starts with the file and the line."""

    code = "bad_file"


class RequestError(GradeboxError):
    """The request is at fault. Sending it again will not help."""

    code = "invalid_request"
    status = 422


class BrokenJSONError(RequestError):
    code = "broken_json"
    status = 400


class AuthenticationError(RequestError):
    code = "unauthorized"
    status = 401


class UnknownProblemError(RequestError):
    code = "unknown_problem"


class ProblemError(RequestError):
    """A problem's setup fails, or one of its tests cannot be graded safely."""

    code = "bad_problem"


class NotFoundError(RequestError):
    code = "not_found"
    status = 404


class ConflictError(RequestError):
    """An idempotency key or a problem's id is already in use for something else."""

    code = "conflict"
    status = 409


class LimitError(RequestError):
    """The request asks for more than the service allows."""

    code = "over_limit"


class TooLargeError(LimitError):
    code = "too_large"
    status = 413


class UnavailableError(GradeboxError):
    """gradebox could not do its own part, or could not be reached. The same request may succeed later."""

    code = "unavailable"
    status = 503


class SandboxError(UnavailableError):
    """A sandbox failed, or this machine has no way to confine a response."""

    code = "sandbox_failed"


class BusyError(UnavailableError):
    """The queue is full."""

    code = "queue_full"
    status = 429


class NoRedisError(UnavailableError):
    code = "no_redis"


class NoWorkersError(UnavailableError):
    code = "no_workers"


class StorageError(UnavailableError):
    """The data directory cannot be read or written."""

    code = "storage_failed"


def error_type(code: str) -> type[GradeboxError] | None:
    """The class that an error reply's `code` stands for."""
    pending = [GradeboxError]
    while pending:
        candidate = pending.pop()
        if candidate.code == code:
            return candidate
        pending += candidate.__subclasses__()
    return None
