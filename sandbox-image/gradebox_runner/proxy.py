"""The two ends of a proxied call, for tests that are more than `call == value`.

The tests run in one child, the judge, where the solution's name is a `Remote`. The response runs in another
and answers calls. The worker passes the lines between them. What a test expects never leaves the judge.
"""

import builtins
from collections.abc import Callable, Mapping
from typing import Any

from gradebox_runner import values
from gradebox_runner.graph import Graph, Match
from gradebox_runner.protocol import describe_error


class Line:
    """The judge's way to the response."""

    def __init__(
        self, ask: Callable[[bytes], bytes], classes: Mapping[str, type], float_tolerance: float
    ) -> None:
        self.calls = 0
        self.fault: str | None = None  # the problem's, which no `except` in a test may hide
        self._ask = ask
        self._classes = classes
        self._make_float = _tolerant_float(float_tolerance) if float_tolerance else float

    def call(self, instance: int | None, attribute: str | None, args: object, kwargs: object) -> object:
        graph = Graph(self._classes, self._make_float)
        try:
            request = graph.encode((instance, attribute, args, kwargs))
        except values.NotPlainError as error:
            if error.kind not in (None, Remote, Match):  # those can be a response's result, passed back
                self.fault = f"passes the solution {error}, which cannot be carried"
            raise
        self.calls += 1
        match graph.decode(self._ask(request)):
            case ("returned", result):
                return result
            case ("made", int(number)):
                return Remote(self, number)
            case ("raised", str(name), str(message), str(description)):
                raise _rebuilt(name, message, description)
        raise values.MalformedValueError("not a reply")


class Remote:
    """The solution, or an instance of it if it is a class. It can be called, and so can its methods."""

    def __init__(self, line: Line, instance: int | None = None) -> None:
        self.__line = line
        self.__instance = instance

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self.__line.call(self.__instance, None, args, kwargs)

    def __bool__(self) -> bool:
        raise TypeError("an object in the response's process is neither true nor false")

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: self.__line.call(self.__instance, name, args, kwargs)


def _tolerant_float(tolerance: float) -> type[float]:
    class Tolerant(float):
        def __eq__(self, other: object) -> bool:
            return values.close(float(self), float(other) if isinstance(other, float) else other, tolerance)

        def __ne__(self, other: object) -> bool:
            return not self == other

        __hash__ = float.__hash__

    return Tolerant


def _rebuilt(name: str, message: str, description: str) -> Exception:
    """The built-in exception, so that a test can expect one, but none that would end a loop quietly."""
    kind = getattr(builtins, name, None)
    usable = isinstance(kind, type) and issubclass(kind, Exception)
    error: Exception = RuntimeError(message)
    if (
        usable
        and kind not in (StopIteration, StopAsyncIteration)
        and not name.startswith(("Unicode", "ExceptionG"))
    ):
        error = getattr(builtins, name)(message)
    vars(error)["from_response"] = description
    return error


class Answerer:
    """The response's side."""

    def __init__(self, namespace: dict[str, Any], root: str, class_names: list[str]) -> None:
        self._namespace = namespace
        self._root = root
        self._classes = {name: namespace.get(name) or type(name, (), {}) for name in class_names}
        self._instances: list[object] = []

    def answer(self, request: bytes) -> bytes:
        graph = Graph(self._classes)
        instance, attribute, args, kwargs = graph.decode(request)
        try:
            target = eval(self._root, self._namespace) if instance is None else self._instances[instance]
            target = getattr(target, attribute) if attribute else target
            result = target(*args, **kwargs)
            if isinstance(target, type) and instance is None and not attribute:
                self._instances.append(result)
                return graph.encode(("made", len(self._instances) - 1))
            return graph.encode(("returned", result))
        except values.NotPlainError:
            raise
        except Exception as error:
            builtin = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
            description = describe_error(error)
            return graph.encode(("raised", builtin.__name__, description.partition(": ")[2], description))
