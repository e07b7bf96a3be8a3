"""One file for each signal that a program shows by itself. The file's name is the signal's.

A file has `read(source)`, which returns a `Sign` or None. It may also have `watch(compiled, report)`, which
is called just before the program starts and passes `report` a `Sign` for what it then sees. Both first ask
the compiled names, and leave at once if there is nothing to look for.
"""
