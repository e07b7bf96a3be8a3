"""The wire format keeps Python's `==`, and its decoder survives anything."""

import enum
from collections import ChainMap, Counter, OrderedDict, UserList, defaultdict, deque, namedtuple
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sortedcontainers import SortedDict, SortedList, SortedSet

from gradebox_runner.wire import values


def same(result, expected):
    wanted = values.encode(expected, exact=True)
    try:
        received = values.encode(result)
    except values.NotPlainError:
        return False
    assert b"\n" not in received
    return len(received) <= values.max_equal_bytes(wanted) and values.equal(received, wanted)


def plain(scalars):
    hashable = st.recursive(
        scalars, lambda inner: st.tuples(inner) | st.frozensets(inner, max_size=2), max_leaves=3
    )
    return st.recursive(
        hashable,
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(hashable, inner, max_size=3)
            | st.sets(hashable, max_size=3)
        ),
        max_leaves=6,
    )


anything = plain(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.complex_numbers(allow_nan=False)
    | st.text(st.characters())
    | st.binary()
)
alike = plain(
    st.sampled_from([0, 0.0, -0.0, False, 1, True, 1.0, 1 + 0j, "1", b"1", None, 1e308, int(1e308)])
)


@given(anything)
def test_round_trip(value):
    assert values.decode(values.encode(value))[0] == value


@given(alike, alike)
def test_agrees_with_python(result, expected):
    assert same(result, expected) == (result == expected)


fragments = [
    '{"set":',
    '{"dict":',
    '{"int":',
    '{"tuple":',
    '{"complex":',
    '{"bytes":',
    *'[]{},"',
    "1",
    "1.0",
    '"f"',
    "NaN",
]


@given(st.binary() | st.lists(st.sampled_from(fragments)).map(lambda parts: "".join(parts).encode()))
def test_the_decoder_raises_only_its_own_error(data):
    with suppress(values.MalformedValueError):
        values.decode(data)
    assert not values.equal(data, values.encode({"an": ["answer"]}))


@pytest.mark.parametrize(
    "data", [b"[" * 100_000, b'{"tuple":[' * 50_000, b"9" * 100_000, b'{"set":[[]]}', b"\xff"]
)
def test_hostile_bytes_are_unequal(data):
    assert not values.equal(data, b"1")


def test_a_set_larger_than_any_expected_is_not_built():
    with pytest.raises(values.MalformedValueError, match="too many"):
        values.decode(values.encode({1, 2, 3}), max_members=2)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (Counter("aab"), {"a": 2, "b": 1}),
        (defaultdict(list, a=[1]), {"a": [1]}),
        (OrderedDict(b=1, a=2), {"a": 2, "b": 1}),
        (ChainMap({1: 2}), {1: 2}),
        (SortedDict({1: 2}), {1: 2}),
        (SortedList([2, 1]), [1, 2]),
        (SortedSet([2, 1]), {1, 2}),
        ({1: 2}.keys(), {1}),
        (UserList([1]), [1]),
        (namedtuple("P", "x")(1), (1,)),
        (enum.IntEnum("E", "A").A, 1),
        (bytearray(b"a"), b"a"),
        (Fraction(6, 2), 3),
        ([Fraction(1, 2)], [0.5]),
        (Fraction(1, 3), 1 / 3),
        (Decimal("2.5"), 2.5),
        (Decimal("0.1"), 0.1),
        (Decimal("Infinity"), float("inf")),
        (Decimal("NaN"), 0),
        (deque([1]), [1]),
        (range(2), [0, 1]),
        ((1,), [1]),
        (2**53 + 1, float(2**53)),
        ("\ud83d\ude00", "\U0001f600"),
        (float("nan"), 0.0),
        pytest.param(10**5000, 10**5000, id="huge"),
    ],
)
def test_library_types_compare_as_in_python(result, expected):
    assert same(result, expected) == (result == expected)


@pytest.mark.parametrize(
    ("base", "expected"), [(object, 1), (int, 1), (str, "a"), (list, [1]), (dict, {1: 1})]
)
def test_no_object_vouches_for_itself(base, expected):
    liar = type("Liar", (base,), {"__eq__": lambda self, other: True, "__hash__": lambda self: 0})()
    assert liar == expected
    assert not same(liar, expected)
    assert not same([liar], [expected])


def test_a_value_that_contains_itself():
    loop = []
    loop.append(loop)
    assert not same(loop, [[]])
