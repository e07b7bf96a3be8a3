"""Runs every detector over one source."""

import importlib
import pkgutil
from contextlib import suppress
from typing import Any

from gradebox_runner.child.evidence import detectors, literal_screen, special_cases
from gradebox_runner.child.evidence.source import Source

DETECTORS = {
    module.name: importlib.import_module(f"{detectors.__name__}.{module.name}")
    for module in pkgutil.iter_modules(detectors.__path__)
}
_READERS = [(name, module.read) for name, module in DETECTORS.items()]


def read(source: Source) -> dict[str, Any]:
    """The `Sign` of each signal that the source shows, and its special cases.

    A source can be too deep or too large for one step. Only that step's evidence is then lost.
    """
    signs, cases = {}, []
    for name, detect in _READERS:
        try:
            if found := detect(source):
                signs[name] = found
        except (RecursionError, MemoryError):
            continue
    if (ignores_input := "placeholder" in signs) or literal_screen.may_have_special_case(
        source.text, source.is_script
    ):
        with suppress(RecursionError, MemoryError):
            cases = special_cases.find(source, ignores_input)
    return {"signs": signs, "cases": cases}
