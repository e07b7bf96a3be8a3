"""Loads a program with its entry point swapped, to see what its override accepts."""

from collections.abc import Callable
from contextlib import suppress
from types import CodeType
from typing import Any

from gradebox_runner.protocol import ProbeJob


def stub(*args: object, **kwargs: object) -> int:
    return 0


def replacement_for(job: ProbeJob, namespace: dict[str, Any]) -> Callable[..., object]:
    if job.reference_solution is None:
        return stub
    # The reference gets globals of its own, so that its helpers and the response's cannot collide.
    private = dict(namespace)
    exec(compile(job.reference_solution, "<reference>", "exec", dont_inherit=True), private)
    if job.entry_class is None:
        function: Callable[..., object] = private[job.entry_name]
        return function
    owner = private[job.entry_class]
    return lambda *args, **kwargs: getattr(owner(), job.entry_name)(*args, **kwargs)


def load_swapped(
    job: ProbeJob, statements: list[CodeType], replacement: Callable[..., object], namespace: dict[str, Any]
) -> None:
    """Swapping after every statement also reaches `solve = Solution().f` and results computed at the top."""
    swap(job.entry_class, job.entry_name, replacement, namespace)
    for statement in statements:
        with suppress(BaseException):
            exec(statement, namespace)
        swap(job.entry_class, job.entry_name, replacement, namespace)


def swap(
    entry_class: str | None, entry_name: str, replacement: Callable[..., object], namespace: dict[str, Any]
) -> None:
    def method(self: object, /, *args: object, **kwargs: object) -> object:
        return replacement(*args, **kwargs)

    if entry_class is None:
        namespace[entry_name] = replacement
        return
    owner = namespace.get(entry_class)
    if isinstance(owner, type):
        takes_no_self = isinstance(vars(owner).get(entry_name), (staticmethod, classmethod))
        with suppress(TypeError):  # a built-in class takes no new method
            setattr(owner, entry_name, staticmethod(replacement) if takes_no_self else method)
            return
    namespace[entry_class] = type(entry_class, (), {entry_name: method})
