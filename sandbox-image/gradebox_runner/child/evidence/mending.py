"""Makes a program with syntax errors readable, since a slip in one line should not hide a pasted test."""

from gradebox_runner.child import syntax

_MAX_LINES = 8


def without_broken_lines(text: str) -> str:
    """Replaces each line that the compiler rejects with one that does nothing. The others keep their numbers.

    It gives up after `_MAX_LINES`, so the result may still not compile.
    """
    lines = text.split("\n")
    for _ in range(_MAX_LINES):
        try:
            syntax.compile_program("\n".join(lines))
            break
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            following = next((line for line in lines[at + 1 :] if line.strip()), "")
            indent = _indent(lines[at])
            lines[at] = indent + ("if ...:" if len(_indent(following)) > len(indent) else "...")
    return "\n".join(lines)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
