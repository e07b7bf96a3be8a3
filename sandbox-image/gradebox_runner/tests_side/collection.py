"""Finds the test functions and test classes that test code defines, and makes each case something to call."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stdout
from functools import partial
from itertools import product
from types import CoroutineType, FunctionType, GeneratorType, SimpleNamespace
from typing import Any, NamedTuple

from gradebox_runner.child.solution_module import MODULE_NAME
from gradebox_runner.tests_side.plan import Plan
from gradebox_runner.tests_side.pytest_api import FIXTURE, MARKS, Mark, Param
from gradebox_runner.tests_side.source import RefusedError
from gradebox_runner.tests_side.unittest_cases import UnittestCases


class Case(NamedTuple):
    name: str
    run: Callable[[], object]  # raises unless it passes


class _Captured(NamedTuple):
    out: str
    err: str


class Collector:
    def __init__(self, plan: Plan, namespace: dict[str, Any], unittest: UnittestCases | None) -> None:
        self._plan = plan
        self._namespace = namespace
        self._unittest = unittest
        self._known = {id(value): value for value in namespace.values()}
        self._lasting: dict[tuple[object, ...], object] = {}  # the values of fixtures with a wider scope

    def new_cases(self) -> Iterator[Case]:
        """The cases of what has been defined since the last call.

        Those marked as skipped or xfail are left out.
        """
        new = {name: value for name, value in self._namespace.items() if id(value) not in self._known}
        self._known |= {id(value): value for value in new.values()}
        if setup := new.get("setup_module") or new.get("setUpModule"):
            _call_hook(setup, sys.modules[self._namespace["__name__"]])
        for name, value in new.items():
            if isinstance(value, type):
                if self._unittest and self._unittest.is_test_class(value):
                    yield from map(Case._make, self._unittest.cases_of(value))
                elif name.startswith("Test") or any(member.startswith("test_") for member in vars(value)):
                    yield from self._cases_of_class(name, value)
            elif (
                _is_test(name, value) and name not in self._plan.helpers
            ) or name in self._plan.unnamed_tests:
                yield from self._cases(name, value, None)

    def _cases_of_class(self, class_name: str, owner: type) -> Iterator[Case]:
        members = {name: getattr(owner, name) for base in owner.__mro__[::-1] for name in vars(base)}
        for name, member in members.items():
            if _is_test(name, member):
                yield from self._cases(f"{class_name}.{name}", member, owner)

    def _cases(self, name: str, function: Any, owner: type | None) -> Iterator[Case]:
        marks = [*getattr(function, MARKS, ()), *getattr(owner, MARKS, ())]
        if any(map(_skips, marks)):
            return
        axes = [_rows(*mark.args, **mark.options) for mark in marks if mark.name == "parametrize"]
        fixtures = self._fixtures(owner)
        wanted = [
            *(fixture for fixture, made in fixtures.items() if getattr(made, FIXTURE).get("autouse")),
            *(fixture for mark in marks if mark.name == "usefixtures" for fixture in mark.args),
        ]
        given = {parameter for axis in axes for row in axis for parameter in row}
        needed = [*wanted, *_parameters(function)]
        for fixture in needed:  # it grows, by the fixtures that those need
            if fixture in fixtures and fixture not in given:
                needed += [each for each in _parameters(fixtures[fixture]) if each not in needed]
                if (params := getattr(fixtures[fixture], FIXTURE).get("params")) is not None:
                    axes.append(_rows([f"request {fixture}"], [(each,) for each in params]))
            elif fixture not in {*given, "request", "capsys", "capfd", "candidate"} and all(axes):
                raise RefusedError(f"`{name}` needs the fixture `{fixture}`, which is not defined")
        for rows in product(*axes):
            values = {parameter: value for row in rows for parameter, value in row.items()}
            yield Case(name, partial(self._run, name.rpartition(".")[2], function, owner, wanted, values))

    def _fixtures(self, owner: type | None) -> dict[str, Any]:
        members = [
            *self._namespace.items(),
            *((name, getattr(owner, name)) for name in (dir(owner) if owner else ())),
        ]
        marked = [
            (name, value)
            for name, value in members
            if type(value) is FunctionType and hasattr(value, FIXTURE)
        ]
        return {getattr(value, FIXTURE).get("name", name): value for name, value in marked}

    def _run(
        self, name: str, function: Any, owner: type | None, wanted: list[str], values: dict[str, Any]
    ) -> None:
        instance = owner() if owner else None
        fixtures, values = self._fixtures(owner), dict(values)

        def value_of(fixture: str, asker: str = "") -> Any:
            if fixture == "request":
                return SimpleNamespace(param=values.get(f"request {asker}"), addfinalizer=stack.callback)
            if fixture not in values:
                values[fixture] = make(fixture) if fixture in fixtures else self._built_in(fixture, stack)
            return values[fixture]

        def make(fixture: str) -> Any:
            made = fixtures[fixture]
            lasts = getattr(made, FIXTURE).get("scope", "function") != "function"
            key = (made, id(values.get(f"request {fixture}")))
            if key in self._lasting:
                return self._lasting[key]
            bound = getattr(instance, made.__name__) if hasattr(owner, made.__name__) else made
            value = bound(**{parameter: value_of(parameter, fixture) for parameter in _parameters(made)})
            if isinstance(value, GeneratorType):
                if not lasts:
                    stack.callback(next, value, None)
                value = next(value)
            return self._lasting.setdefault(key, value) if lasts else value

        with ExitStack() as stack:
            self._set_up(owner, instance, function, stack)
            for fixture in wanted:
                value_of(fixture)
            test = getattr(instance, name) if owner else function
            _finish(test(**{parameter: value_of(parameter) for parameter in _parameters(function)}))

    def _set_up(self, owner: type | None, instance: object, function: object, stack: ExitStack) -> None:
        """Calls the hooks that pytest knows by name."""
        if hasattr(owner, "setup_class") and (owner,) not in self._lasting:
            self._lasting[owner,] = True
            _call_hook(getattr(owner, "setup_class", None), owner)
        kind, find = ("method", partial(getattr, instance)) if owner else ("function", self._namespace.get)
        if setup := find(f"setup_{kind}", None):
            _call_hook(setup, function)
        if teardown := find(f"teardown_{kind}", None):
            stack.callback(_call_hook, teardown, function)

    def _built_in(self, fixture: str, stack: ExitStack) -> object:
        if fixture == "candidate":
            owner, name = self._plan.main
            return getattr(self._namespace[owner](), name) if owner else self._namespace[name]
        printed = stack.enter_context(redirect_stdout(io.StringIO()))

        def readouterr() -> _Captured:
            text = printed.getvalue()
            printed.seek(printed.truncate(0))
            return _Captured(text, "")

        return SimpleNamespace(readouterr=readouterr)


def _is_test(name: str, value: object) -> bool:
    is_function = isinstance(getattr(value, "__func__", value), (FunctionType, partial))
    imported = getattr(value, "__module__", None) not in (MODULE_NAME, "functools")
    return name.startswith("test") and is_function and not imported and not hasattr(value, FIXTURE)


def _parameters(function: Any) -> list[str]:
    """The names of the parameters that have no default. `patch("sys.stdout")` fills the first ones itself."""
    filled = sum(
        patch.new is sys.modules["unittest.mock"].DEFAULT for patch in getattr(function, "patchings", ())
    )
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    if not hasattr(function, "__code__"):
        return []
    names = function.__code__.co_varnames[: function.__code__.co_argcount - len(function.__defaults__ or ())]
    return [name for name in names if name not in ("self", "cls")][filled:]


def _call_hook(hook: Any, argument: object) -> None:
    takes_one = hook.__code__.co_argcount > hasattr(hook, "__self__")
    hook(*[argument] * takes_one)


def _skips(mark: Mark) -> bool:
    conditions = [*mark.args, mark.options.get("condition", True)]
    return mark.name == "skip" or (mark.name in ("skipif", "xfail") and bool(conditions[0]))


def _rows(argnames: Any, argvalues: Any, indirect: object = False, **options: object) -> list[dict[str, Any]]:
    """The cases of one `parametrize`."""
    if indirect:
        raise RefusedError("`parametrize(indirect=...)` is not supported")
    names = argnames.replace(",", " ").split() if isinstance(argnames, str) else argnames
    single = isinstance(argnames, str) and len(names) == 1
    params = [
        each if isinstance(each, Param) else Param((each,) if single else each, []) for each in argvalues
    ]
    return [dict(zip(names, each.values, strict=True)) for each in params if not any(map(_skips, each.marks))]


def _finish(result: object) -> None:
    """A test that is a coroutine or a generator has not run yet, and one that returns False has failed."""
    if isinstance(result, CoroutineType):
        result = __import__("asyncio").run(result)
    if isinstance(result, GeneratorType):
        raise RefusedError("a test function yields, so its body would never run")
    assert result is not False, "the test returned False"
