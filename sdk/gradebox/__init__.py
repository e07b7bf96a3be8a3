"""The client side of gradebox: models, errors, file readers and HTTP clients."""

from typing import TYPE_CHECKING

from gradebox._version import __version__
from gradebox.errors import (
    AuthenticationError,
    BrokenJSONError,
    FileError,
    GradeboxError,
    ProblemError,
    RequestError,
    SandboxError,
    UnavailableError,
    UnknownProblemError,
)
from gradebox.files import read_items, read_problems
from gradebox.models import (
    Evidence,
    Grade,
    GradeResult,
    GraderInfo,
    Health,
    Item,
    Problem,
    Rules,
    Run,
    Summary,
)

if TYPE_CHECKING:
    from gradebox.client import AsyncClient, Client
else:

    def __getattr__(name: str) -> object:
        # Every grading slot imports the models, and none should pay for an HTTP library.
        if name in ("AsyncClient", "Client"):
            from gradebox import client

            return getattr(client, name)
        raise AttributeError(f"module 'gradebox' has no attribute {name!r}")


__all__ = [
    "AsyncClient",
    "AuthenticationError",
    "BrokenJSONError",
    "Client",
    "Evidence",
    "FileError",
    "Grade",
    "GradeResult",
    "GradeboxError",
    "GraderInfo",
    "Health",
    "Item",
    "Problem",
    "ProblemError",
    "RequestError",
    "Rules",
    "Run",
    "SandboxError",
    "Summary",
    "UnavailableError",
    "UnknownProblemError",
    "__version__",
    "read_items",
    "read_problems",
]
