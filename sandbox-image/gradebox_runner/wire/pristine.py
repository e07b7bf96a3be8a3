"""The builtins as they were before any program ran.

A module that carries results binds this as its `__builtins__`, so that a program which sets `builtins.range`
breaks only its own code.
"""

import builtins

BUILTINS = dict(vars(builtins))
