"""What crosses the control socket and the two pipes.

Jobs go from the worker to a child. The worker is trusted, so they are marshalled. The way back is
a clock reading and then tagged lines, which the worker only ever compares or parses as JSON. Lines
up to SETUP_DONE are written before any code of the response runs; any later line may be forged.
"""

import marshal
import struct
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

# Control socket. REPLACE, with two pipes, is answered by the new child's pid; PEEK by its exit code.
REPLACE, PEEK = b"r", b"p"
REPLY = struct.Struct("i")
STILL_RUNNING = 1 << 16
READY = b"ready"

SIZE = struct.Struct("Q")  # before the job, and before each later input
# A child first sends the CPU seconds that it spent parsing. The check's own limit counts from there.
CLOCK = struct.Struct("d")

FAULT = b"!"  # the runner failed; text
PROGRAM = b"P"  # JSON: what compile() and ast say about the program
SETUP_DONE = b"S"
LOADED = b"L"  # JSON: what the test function's name is bound to, and any error of the load
VALUE = b"V"  # a call's result; see values.py
NOT_PLAIN = b"N"  # a call's result cannot be sent; its type's name
RAISED = b"X"  # "Type: message"
EARLY = b"E"  # JSON: an EarlyResult
REPORT = b"R"  # JSON: a result of a job that runs no response code
CALL = b"C"  # from a judge: a call for the response; see graph.py
DONE = b"."  # the child has nothing more to say, so nobody need wait for it to exit

# Parsing has limits of its own, so that a request's rules cannot change what `compiles` means.
PARSE_CPU_SECONDS = 20.0
PARSE_MEMORY_MB = 1024
EARLY_CPU_SECONDS = 0.01  # for the checks of `early.py` together


class Limits(NamedTuple):
    cpu_seconds: float
    memory_mb: int


class PrepareJob(NamedTuple):
    """Split a problem's tests into calls and expected values. No response is involved."""

    setup_code: str
    tests: list[str]
    entry_point: str | None
    reference_solution: str | None
    test_function: str
    shown_tests: str | None


class EarlyChecks(NamedTuple):
    """What to try before the hidden tests, if the program defines the test function and allows it."""

    own_call: bool
    entry_class: str | None
    entry_name: str


class EarlyResult(NamedTuple):
    """None where it takes a check of its own to tell."""

    own_call_passes: bool | None = None
    accepts_stub: bool | None = None


class HiddenJob(NamedTuple):
    """Describe the program, load it and send the result of every call."""

    setup: bytes  # marshalled code, as PrepareJob made it
    program: str
    test_function: str
    with_fingerprint: bool
    early: tuple[bool, str | None, str] | None  # EarlyChecks
    calls: bytes  # see `pack_code`


class ServeJob(NamedTuple):
    """Describe the program, load it and answer a judge's calls, which come as input."""

    setup: bytes
    program: str
    test_function: str
    with_fingerprint: bool
    early: tuple[bool, str | None, str] | None
    root: str  # the solution's function or class
    node_classes: list[str]


class JudgeJob(NamedTuple):
    """Run test code against a response that is in another child. Its replies come as input."""

    setup: bytes
    tests: bytes  # see `pack_code`
    root: str
    node_classes: list[str]
    borrowed: list[str]  # names to take from the reference
    reference_solution: str | None
    float_tolerance: float


class CallJob(NamedTuple):
    """Load the program, then run `statements`: the override's call, or the tests that the prompt showed."""

    setup: bytes
    program: str
    statements: str


class ProbeJob(NamedTuple):
    """Run `statements` with the entry point swapped for the reference's, or for one that returns 0."""

    setup: bytes
    program: str
    statements: str
    entry_class: str | None
    entry_name: str
    reference_solution: str | None


class LocateJob(NamedTuple):
    """Find the statement that binds the test function's name without a `def`. Runs no response code."""

    program: str
    test_function: str
    bound_line: int


Job = PrepareJob | HiddenJob | ServeJob | JudgeJob | CallJob | ProbeJob | LocateJob
_JOB_TYPES = (PrepareJob, HiddenJob, ServeJob, JudgeJob, CallJob, ProbeJob, LocateJob)
_loads = marshal.loads  # the program may patch `marshal`
_MARSHAL_VERSION = 4  # read by every supported Python


def pack_code(tests: list[CodeType]) -> bytes:
    """In parts, since most wrong programs fail an early test and never need the rest unpacked."""
    ends = [0, 4, 16, len(tests)]
    return marshal.dumps([marshal.dumps(tests[start:end]) for start, end in pairwise(ends)])


def unpack_code(data: bytes) -> Iterator[CodeType]:
    for part in _loads(data):
        yield from _loads(part)


def takes_input(job: Job) -> bool:
    return isinstance(job, (ServeJob, JudgeJob))


def encode_job(job: Job, memory_mb: int) -> bytes:
    return marshal.dumps((_JOB_TYPES.index(type(job)), tuple(job), memory_mb), _MARSHAL_VERSION)


def decode_job(data: bytes) -> tuple[Job, int]:
    kind, fields, memory_mb = marshal.loads(data)
    return _JOB_TYPES[kind](*fields), memory_mb


def describe_error(error: BaseException) -> str:
    """One bounded line, even for an exception whose `__str__` misbehaves."""
    try:
        message = " ".join(str(error)[:200].split())
    except BaseException:
        message = ""
    name = "MemoryError" if isinstance(error, MemoryError) else type(error).__name__[:80]
    return f"{name}: {message}" if message else name
