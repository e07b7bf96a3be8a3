"""Reads a condition as the literals that it pins a program's input to."""

import ast
from collections import Counter
from itertools import islice, product
from typing import Any

from gradebox_runner.child.evidence.literals import UNKNOWN, Evaluator, value_of
from gradebox_runner.child.evidence.source import Source, last_name, parameters, targets, walk
from gradebox_runner.wire.evidence import INSIDE, LENGTH, PART, WHOLE, Pin, words

Guard = list[list[Pin]]  # it holds if all the pins of any one list hold
ANY_INPUT: Guard = [[]]
MAX_CHOICES = 200  # of one guard or table
# Calls that keep the whole of a value: of their last argument, or of the object that they are called on.
_OF_ARGUMENT = ("tuple", "list", "sorted", "set", "frozenset", "str", "repr", "map", "int", "join", "dumps")
_OF_OBJECT = ("strip", "rstrip", "split", "splitlines", "lower", "copy", "items", "tolist")
_MAX_STEPS = 12  # through names and conversions


def both(first: Guard, second: Guard) -> Guard:
    return [one + other for one, other in islice(product(first, second), MAX_CHOICES)]


class GuardReader:
    """Reads the conditions of one program. It sees through each name that is assigned only once."""

    def __init__(self, source: Source) -> None:
        self._positions = {name: at for entry in source.entries for at, name in enumerate(parameters(entry))}
        assigned: dict[str, ast.expr] = {}
        bindings: Counter[str] = Counter()
        for node in walk(source.solution):
            if isinstance(node, (ast.Name, ast.Attribute)):
                bindings[last_name(node)] += not isinstance(node.ctx, ast.Load)
            elif isinstance(node, ast.arg):
                bindings[node.arg] += 1
            elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
                assigned |= dict.fromkeys(map(last_name, targets(node)), node.value)
        self._constants = {name: value for name, value in assigned.items() if bindings[name] == 1}
        self.value = Evaluator(self._constants).value_of

    def resolve(self, node: ast.expr) -> ast.expr:
        """The expression that a name stands for."""
        return self._constants.get(last_name(node), node)

    def guard(self, test: ast.expr) -> Guard:
        match test:
            case ast.BoolOp(op=ast.And(), values=parts):
                guard = ANY_INPUT
                for part in parts:
                    guard = both(guard, self.guard(part))
                return guard
            case ast.BoolOp(values=parts):
                return [pins for part in parts for pins in self.guard(part)][:MAX_CHOICES]
            case ast.Compare(left=left, ops=[ast.In()], comparators=[container]):
                members = self.value(container)
                if isinstance(members, list) and not isinstance(self.resolve(container), ast.Dict):
                    return [self.pins(left, member) for member in members[:MAX_CHOICES]] or ANY_INPUT
                return self._inside(left)
            case ast.Compare(left=left, ops=ops, comparators=rest) if isinstance(ops[0], (ast.Eq, ast.Is)):
                sides = [(side, self.value(side)) for side in (left, *rest)]
                known = [value for _, value in sides if value is not UNKNOWN][:1]
                subjects = [side for side, value in sides if value is UNKNOWN]
                return [[pin for side in subjects for value in known for pin in self.pins(side, value)]]
            case ast.Call(func=ast.Attribute(attr="startswith" | "endswith"), args=[start]):
                return self._inside(start)
        return ANY_INPUT

    def opposite(self, test: ast.expr) -> Guard:
        """The guard of a condition's `else`, for `x != literal` and `x not in literals`."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self.guard(operand)
            case ast.Compare(left=left, ops=[ast.NotEq() | ast.NotIn() as op], comparators=rest):
                return self.guard(ast.Compare(left, [ast.Eq() if type(op) is ast.NotEq else ast.In()], rest))
        return ANY_INPUT

    def pattern(self, subject: ast.expr, pattern: ast.pattern) -> Guard:
        """The guard of a `case`."""
        choices = pattern.patterns if isinstance(pattern, ast.MatchOr) else [pattern]
        values = (self.value(_as_expression(choice)) for choice in choices[:MAX_CHOICES])
        return [[] if value is UNKNOWN else self.pins(subject, value) for value in values]

    def pins(self, subject: ast.expr, value: Any) -> list[Pin]:
        """What `subject == value` says of the input."""
        match self.resolve(subject):
            case ast.Tuple(elts=parts) | ast.List(elts=parts) if type(value) is list:
                if len(parts) == len(value):
                    return [self._pin(part, item) for part, item in zip(parts, value, strict=True)]
            case ast.BinOp(op=ast.Mod() | ast.BitAnd()):  # a remainder singles out no input
                return []
        return [self._pin(subject, value)]

    def _inside(self, node: ast.expr) -> Guard:
        value = self.value(node)
        return ANY_INPUT if value is UNKNOWN else [[(INSIDE, words(value), None)]]

    def _pin(self, node: ast.expr, value: Any) -> Pin:
        role = WHOLE
        for _ in range(_MAX_STEPS):
            match node:
                case ast.Name(id=name) if name in self._positions:
                    return role, words(_unquoted(value)), self._positions[name]
                case ast.Name(id=name) if name in self._constants:
                    node = self._constants[name]
                case ast.Call(func=ast.Name(id="len"), args=[inner]):
                    node, role = inner, LENGTH if role == WHOLE else role
                case ast.Call(func=func, args=[*_, inner]) if last_name(func) in _OF_ARGUMENT:
                    node = inner
                case ast.Call(func=ast.Attribute(value=inner, attr=name)) if name in _OF_OBJECT:
                    node = inner
                case ast.Subscript(value=inner, slice=ast.Constant()) if role != LENGTH:
                    node, role = inner, PART
                case ast.GeneratorExp(generators=[loop]) | ast.ListComp(generators=[loop]):
                    node = loop.iter
                case _:
                    break
        return PART, words(value), None


def _as_expression(pattern: ast.pattern) -> ast.expr:
    match pattern:
        case ast.MatchValue(value=expression):
            return expression
        case ast.MatchSingleton(value=value):
            return ast.Constant(value)
        case ast.MatchSequence(patterns=members):
            return ast.List([_as_expression(member) for member in members])
    return ast.Name("")


def _unquoted(value: Any) -> Any:
    """The list in `str(nums) == "[1, 2]"`. Any other value as it is."""
    if isinstance(value, str) and value[:1] in ("[", "(") and ", " in value:
        try:
            inner = value_of(ast.parse(value, mode="eval").body)
        except (SyntaxError, ValueError):
            return value
        return value if inner is UNKNOWN else inner
    return value
