"""The builtins as they were before any program ran.

A module that carries results binds this as its `__builtins__`, so that a program which sets `builtins.range`
breaks only its own code. Code that such a module runs with `exec` needs globals that name their own builtins.
"""

import builtins
import json.encoder
from collections.abc import Callable
from types import ModuleType
from typing import Any

BUILTINS = dict(vars(builtins))

# `json` is written in Python and calls `isinstance`, so the runner has a copy of its encoder to itself.
_encoder: Any = ModuleType(json.encoder.__name__)
_encoder.__builtins__ = BUILTINS
vars(json.encoder)["__spec__"].loader.exec_module(_encoder)


def json_encoder(**options: Any) -> Callable[[object], str]:
    """`json.JSONEncoder(**options).encode`, whatever a program does to `json` or the builtins."""
    encode: Callable[[object], str] = _encoder.JSONEncoder(**options).encode
    return encode
