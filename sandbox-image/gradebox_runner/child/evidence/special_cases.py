"""Lists the places where a solution gives a fixed input its own treatment.

This is the child's half of `hard_coded`. It knows no test: the worker compares the list with the tests.
"""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice

from gradebox_runner.child.evidence.guards import ANY_INPUT, MAX_CHOICES, Guard, GuardReader, both
from gradebox_runner.child.evidence.literals import UNKNOWN
from gradebox_runner.child.evidence.source import Source, children, last_name, lines, walk
from gradebox_runner.wire.evidence import PART, Pin, SpecialCase, words

MAX_CASES = 400
_MAX_PINS = 12  # of one case
_OUTPUTS = ("print", "write", "append")
_OF_INTEREST = (ast.If, ast.IfExp, ast.Match, ast.Return, ast.Subscript, ast.Call, ast.For)


def find(source: Source, ignores_input: bool) -> list[SpecialCase]:
    finder = _Finder(source)
    return list(islice(finder.constants() if ignores_input else finder.cases(), MAX_CASES))


class _Finder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._reader = GuardReader(source)

    def constants(self) -> Iterator[SpecialCase]:
        """Each literal of a program that ignores its input, since any of them may be its answer."""
        pending: list[ast.AST] = list(self._source.solution)
        for node in pending:
            value = self._reader.value(node)
            if value is UNKNOWN:
                pending += children(node)
            else:  # a list may be one answer, or the answers in turn
                answers = [value, *value] if isinstance(value, list) else [value]
                yield from (SpecialCase([], words(answer), *lines(node)) for answer in answers)

    def cases(self) -> Iterator[SpecialCase]:
        reader = self._reader
        pending: list[tuple[ast.AST, Guard]] = [(part, ANY_INPUT) for part in self._source.solution]
        for node, outer in pending:
            rest = [] if isinstance(node, ast.Assert) else children(node)
            branches: list[tuple[Guard, Sequence[ast.AST], ast.AST]] = []  # each guard, body and heading
            match node if isinstance(node, _OF_INTEREST) else None:
                case None:
                    pass
                case ast.If(test=test, body=body, orelse=orelse):
                    branches = [(reader.guard(test), body, node), (reader.opposite(test), orelse, node)]
                    rest = [test]
                case ast.IfExp(test=test, body=one, orelse=other):
                    branches = [(reader.guard(test), [one], node), (reader.opposite(test), [other], node)]
                    rest = [test]
                case ast.Match(subject=subject, cases=cases):
                    branches = [(reader.pattern(subject, c.pattern), c.body, c.pattern) for c in cases]
                    rest = []
                case ast.Return(value=ast.Compare() | ast.BoolOp() as test):
                    yield from _each(reader.guard(test), outer, "True", *lines(node))
                case _:
                    yield from self._looked_up(node, outer)
            pending += [(part, outer) for part in rest]
            for guard, block, heading in branches:
                last_line = lines(block[-1] if block else heading)[1]
                yield from _each(guard, outer, self._result(block), lines(heading)[0], last_line)
                inner = both(outer, guard)
                pending += [(part, inner) for part in block]

    def _looked_up(self, node: ast.AST, outer: Guard) -> Iterator[SpecialCase]:
        """The rows of a table, where it is indexed or searched."""
        reader = self._reader
        subject: ast.expr | None = None
        name: ast.expr
        match node:
            case (
                ast.Subscript(value=name, slice=subject, ctx=ast.Load())
                | ast.Call(func=ast.Attribute(value=name, attr="get" | "pop"), args=[subject, *_])
            ) if isinstance(reader.resolve(name), ast.Dict):
                pass
            case ast.For(iter=ast.Call(func=ast.Attribute(value=name)) | name, target=ast.Tuple()):
                if not any(isinstance(part, ast.Eq) for part in walk(node.body)):
                    return
            case _:
                return
        table = reader.resolve(name)
        for key, result in _rows(table)[:MAX_CHOICES]:
            if (value := reader.value(key)) is not UNKNOWN:
                anywhere: Pin = (PART, words(value), None)
                pins = reader.pins(subject, value) if subject else [anywhere]
                yield from _each([pins], outer, self._result([result]), *lines(table))

    def _result(self, block: Sequence[ast.AST]) -> str | None:
        """The words of the literal that a block returns, prints or stores last."""
        for node in reversed(block):
            match node:
                case ast.Return(value=ast.expr() as given) | ast.Assign(value=given) | (ast.expr() as given):
                    pass
                case ast.Expr(value=ast.Call(func=func, args=args)) if last_name(func) in _OUTPUTS:
                    given = ast.Tuple(args)
                case _:
                    continue
            value = self._reader.value(given)
            return None if value is UNKNOWN else words(value)
        return None


def _rows(table: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """The keys and results of a dict, or of a list of tuples that each end in their result."""
    if isinstance(table, ast.Dict):
        return [(key, value) for key, value in zip(table.keys, table.values, strict=True) if key]
    rows = [getattr(row, "elts", []) for row in getattr(table, "elts", [])]
    return [(ast.Tuple(row[:-1]), row[-1]) for row in rows if len(row) > 1]


def _each(guard: Guard, outer: Guard, result: str | None, first: int, last: int) -> Iterator[SpecialCase]:
    for pins in both(outer, [pins for pins in guard if pins]):
        yield SpecialCase(pins[-_MAX_PINS:], result, first, last)
