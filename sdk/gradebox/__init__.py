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

if TYPE_CHECKING:
    from gradebox.client import AsyncClient, Client
    from gradebox.local import LocalService
else:

    def __getattr__(name: str) -> object:
        # Every grading slot imports the models, and none should pay for an HTTP library.
        if module := {"AsyncClient": "client", "Client": "client", "LocalService": "local"}.get(name):
            return getattr(importlib.import_module(f"gradebox.{module}"), name)
        raise AttributeError(f"module 'gradebox' has no attribute {name!r}")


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
