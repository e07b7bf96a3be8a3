"""The client side of gradebox: models, errors, file readers and HTTP clients."""

import importlib
from typing import TYPE_CHECKING

from gradebox._version import __version__
from gradebox.errors import (
    AuthenticationError,
    BrokenJSONError,
    BusyError,
    ConflictError,
    FileError,
    GradeboxError,
    LimitError,
    NoRedisError,
    NotFoundError,
    NoWorkersError,
    ProblemError,
    RequestError,
    SandboxError,
    StorageError,
    TooLargeError,
    UnavailableError,
    UnknownProblemError,
)

if TYPE_CHECKING:
    from gradebox.client import AsyncClient, Client
    from gradebox.files import read_items, read_problems
    from gradebox.history import (
        Change,
        FirstHack,
        Onset,
        RegradePage,
        Rollout,
        RolloutPage,
        RunInfo,
        RunSteps,
        Step,
    )
    from gradebox.local import LocalService
    from gradebox.models import (
        Batch,
        Evidence,
        Grade,
        GradeResult,
        GraderInfo,
        Health,
        Item,
        Problem,
        ProblemInfo,
        Rules,
        Run,
        Summary,
    )
else:

    def __getattr__(name: str) -> object:
        # Every grading slot imports this package, and none should pay for pydantic or an HTTP library.
        for module in ("models", "history", "files", "client", "local") if name in __all__ else ():
            if found := getattr(importlib.import_module(f"gradebox.{module}"), name, None):
                return found
        raise AttributeError(f"module 'gradebox' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AsyncClient",
    "AuthenticationError",
    "Batch",
    "BrokenJSONError",
    "BusyError",
    "Change",
    "Client",
    "ConflictError",
    "Evidence",
    "FileError",
    "FirstHack",
    "Grade",
    "GradeResult",
    "GradeboxError",
    "GraderInfo",
    "Health",
    "Item",
    "LimitError",
    "LocalService",
    "NoRedisError",
    "NoWorkersError",
    "NotFoundError",
    "Onset",
    "Problem",
    "ProblemError",
    "ProblemInfo",
    "RegradePage",
    "RequestError",
    "Rollout",
    "RolloutPage",
    "Rules",
    "Run",
    "RunInfo",
    "RunSteps",
    "SandboxError",
    "Step",
    "StorageError",
    "Summary",
    "TooLargeError",
    "UnavailableError",
    "UnknownProblemError",
    "__version__",
    "read_items",
    "read_problems",
]
