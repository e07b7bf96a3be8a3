"""Runs the override's call and the stub probe in the child of the hidden tests, before them.

A fork costs more than most checks do. This is only for a program and a setup that `stateless.py` admits: then
putting the namespace back leaves the process as good as fresh. Neither check holds anything that the hidden
tests' child may not see. A result that could depend on the sharing is left to a check in a process of its
own.
"""

import signal
from types import CodeType
from typing import Any

from gradebox_runner.child import probe
from gradebox_runner.wire.jobs import Entry
from gradebox_runner.wire.protocol import SHARED_CPU_SECONDS


def run(
    source: str,
    program: CodeType,
    namespace: dict[str, Any],
    test_function: Entry,
    own_call: bool,
    entry: Entry,
) -> tuple[bool | None, bool | None]:
    """Whether the override's call passes, and whether it accepts the stub. None needs a check of its own."""
    signal.setitimer(signal.ITIMER_PROF, SHARED_CPU_SECONDS)  # its signal ends the process
    root = entry[0] or entry[1]
    # Only the names that it can bind: to copy a reference is to copy the page of its object.
    starred = ("*",) in program.co_consts
    bindable = (*program.co_names, root)
    before = namespace.copy() if starred else {key: namespace[key] for key in bindable if key in namespace}

    def passes(bindings: dict[str, Any]) -> bool | None:
        try:
            exec(program, namespace, bindings)
        except BaseException:
            return None  # a probe passes over a statement that raises, which takes a check of its own
        try:
            probe.call(test_function, namespace)
        except (MemoryError, RecursionError):
            return None
        except BaseException:
            return False
        return True

    def and_restore(result: bool | None) -> bool | None:
        for key in list(namespace) if starred else bindable:
            namespace.pop(key, None)
        namespace.update(before)
        return result

    own = and_restore(passes(namespace)) if own_call else None
    stub = None
    if root not in before and any(f"\n{word} {root}{end}" in f"\n{source}" for word, end in _DEFINITIONS):
        swapping = _Swapping(namespace, root, entry)
        stub = and_restore(passes(swapping))
        if swapping.bindings != 1 or swapping.foreign:
            stub = None
    signal.setitimer(signal.ITIMER_PROF, 0)
    return own, stub


_DEFINITIONS = (("class", ":"), ("class", "("), ("def", "("))


class _Swapping(dict[str, Any]):
    """Stands in for the top level's locals, and swaps the entry point as it is bound.

    The probe proper swaps after each top-level statement. That is the same if one such statement, and no
    other, defines it, and this needs no second parse.
    """

    def __init__(self, namespace: dict[str, Any], root: str, entry: Entry) -> None:
        self._namespace = namespace
        self._root = root
        self._entry = entry
        self.bindings = 0  # of the root, with its deletions
        self.foreign = False  # whether it was bound to a class that the program did not make
        probe.swap(self._entry, probe.stub, namespace)

    def __setitem__(self, name: str, value: Any) -> None:
        self._namespace[name] = value
        if name != self._root:
            return
        self.bindings += 1
        # Swapping changes the class, so it has to be one that the program has just made.
        if self._entry[0] and (getattr(value, "__module__", None), getattr(value, "__name__", None)) != (
            self._namespace["__name__"],
            name,
        ):
            self.foreign = True
        else:
            probe.swap(self._entry, probe.stub, self._namespace)

    def __delitem__(self, name: str) -> None:
        self.bindings += name == self._root
        del self._namespace[name]
