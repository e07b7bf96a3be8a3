"""What a slot is asked, and what it answers. Plain tuples sent as JSON, so a slot needs no pydantic."""

import json
from typing import TYPE_CHECKING, Any, NamedTuple

from gradebox_worker.rules import Findings

if TYPE_CHECKING:
    from gradebox.models import Outcome


class CheckRules(NamedTuple):
    """Those of `Rules` that decide how checks run."""

    cpu_seconds: float
    memory_mb: int
    loophole: bool = False
    float_tolerance: float = 0.0
    partial_credit: bool = False
    reference_time_factor: float = 0.0
    max_scaled_cpu_seconds: float = 0.0


class Order(NamedTuple):
    """Equal orders for one problem get equal verdicts."""

    program: str | None  # without one, the verdict only counts the tests
    rules: CheckRules

    @classmethod
    def from_json(cls, fields: Any) -> "Order":
        return cls(fields[0], CheckRules(*fields[1]))


class Excerpt(NamedTuple):
    code: str | None
    first_line: int
    last_line: int


class Verdict(NamedTuple):
    found: Findings
    outcome: "Outcome"
    tests_total: int
    detail: str | None = None
    tests_passed: int = 0
    cpu_seconds: float = 0.0
    override: Excerpt | None = None  # with its lines in the program

    def to_bytes(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Verdict":
        found, outcome, total, detail, passed, seconds, override = json.loads(data)
        return cls(Findings(*found), outcome, total, detail, passed, seconds, override and Excerpt(*override))
