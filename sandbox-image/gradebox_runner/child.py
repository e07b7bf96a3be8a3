"""One confined child: reads a job, runs it, and writes what happened to the result pipe."""

import builtins
import resource
import time
from contextlib import suppress
from types import FunctionType
from typing import Any

from gradebox_runner import early, judge, probe, problem, protocol, proxy, syntax, values
from gradebox_runner.channel import Channel
from gradebox_runner.protocol import (
    CallJob,
    EarlyChecks,
    HiddenJob,
    JudgeJob,
    LocateJob,
    PrepareJob,
    ProbeJob,
    ServeJob,
    describe_error,
)
from gradebox_runner.scope import Scopes
from gradebox_runner.stateless import Names

_UNBOUND = object()


class Child:
    def __init__(self, channel: Channel, names: Names, scopes: Scopes) -> None:
        self._scopes = scopes
        self._names = names
        self._channel = channel
        self._memory_mb = 0
        self._clock_started = False
        self._program_started = False
        self._namespace: dict[str, Any] = {}

    def run(self) -> None:
        job, self._memory_mb = protocol.decode_job(self._channel.receive())
        self._limit_memory(max(self._memory_mb, protocol.PARSE_MEMORY_MB))
        if isinstance(job, HiddenJob):
            self._run_hidden(job)
        elif isinstance(job, ServeJob):
            self._run_serve(job)
        elif isinstance(job, JudgeJob):
            self._run_judge(job)
        elif isinstance(job, CallJob):
            self._run_call(job)
        elif isinstance(job, ProbeJob):
            self._run_probe(job)
        elif isinstance(job, PrepareJob):
            self._run_prepare(job)
        else:
            self._run_locate(job)

    def report_failure(self, error: BaseException) -> None:
        """Before the program starts a failure is the runner's. After that it is the program's doing."""
        if not self._clock_started:
            self._start_clock()
        self._channel.send_text(
            protocol.RAISED if self._program_started else protocol.FAULT, describe_error(error)
        )

    def _run_hidden(self, job: HiddenJob) -> None:
        if self._describe_and_load(job):
            # It goes on after a failure, for the sake of partial credit. Otherwise the worker ends it.
            for call in protocol.unpack_code(job.calls):
                try:
                    self._channel.send(protocol.VALUE, values.encode(eval(call, self._namespace)))
                except values.NotPlainError as error:
                    self._channel.send_text(protocol.NOT_PLAIN, str(error)[:200])
                except BaseException as error:
                    self._channel.send_text(protocol.RAISED, describe_error(error))

    def _run_serve(self, job: ServeJob) -> None:
        if self._describe_and_load(job):
            answerer = proxy.Answerer(self._namespace, job.root, job.node_classes)
            while True:
                request = self._channel.receive()
                try:
                    self._channel.send(protocol.VALUE, answerer.answer(request))
                except values.NotPlainError as error:
                    self._channel.send_text(protocol.NOT_PLAIN, str(error)[:200])

    def _run_judge(self, job: JudgeJob) -> None:
        self._start_clock()
        if self._set_up(job.setup):
            self._start_program()
            judge.run_tests(job, self._namespace, self._channel)

    def _describe_and_load(self, job: HiddenJob | ServeJob) -> bool:
        try:
            program = syntax.compile_program(job.program)
        except Exception as error:  # also RecursionError, MemoryError, and ValueError for NUL or a surrogate
            self._start_clock()
            self._channel.send_json(protocol.PROGRAM, {"error": describe_error(error)})
            return False
        definition = syntax.find_definition(job.program, program, job.test_function, job.with_fingerprint)
        asked = (
            EarlyChecks(*job.early)
            if job.early and definition and self._names.admit_program(program)
            else None
        )
        self._start_clock()
        self._channel.send_json(
            protocol.PROGRAM, {"error": None, "definition": definition, "early": bool(asked)}
        )
        if not self._set_up(job.setup):
            return False
        before = self._lookup(job.test_function)
        self._start_program()
        if asked and definition:
            found = early.run(
                asked, job.program, program, definition.owner, job.test_function, self._namespace
            )
            self._channel.send_json(protocol.EARLY, found)
        load_error = None
        try:
            exec(program, self._namespace)
        except BaseException as error:
            load_error = describe_error(error)
        after = self._lookup(job.test_function)
        bound_line = None if after is before or after is _UNBOUND else _line_of(after)
        self._channel.send_json(protocol.LOADED, {"error": load_error, "bound_line": bound_line})
        return load_error is None

    def _run_call(self, job: CallJob) -> None:
        program = syntax.compile_program(job.program)
        statements = compile(job.statements, "<test>", "exec", dont_inherit=True)
        self._start_clock()
        self._channel.send(protocol.PROGRAM)
        if self._set_up(job.setup):
            self._start_program()
            exec(program, self._namespace)
            exec(statements, self._namespace)
            self._channel.send(protocol.VALUE, b"null")

    def _run_probe(self, job: ProbeJob) -> None:
        program = []
        with suppress(Exception):  # the whole compiled, so no program can turn this into our fault
            program = syntax.compile_each_statement(job.program)
        program = program or [syntax.compile_program(job.program)]
        statements = compile(job.statements, "<test>", "exec", dont_inherit=True)
        self._start_clock()
        self._channel.send(protocol.PROGRAM)
        if self._set_up(job.setup):
            try:
                replacement = probe.replacement_for(job, self._namespace)
            except BaseException as error:
                self._channel.send_text(protocol.RAISED, describe_error(error))
                return
            self._start_program()
            probe.load_swapped(job, program, replacement, self._namespace)
            exec(statements, self._namespace)
            self._channel.send(protocol.VALUE, b"null")

    def _run_prepare(self, job: PrepareJob) -> None:
        self._start_clock()
        self._start_program()
        try:
            self._channel.send_json(protocol.REPORT, problem.prepare(job, self._scopes, self._names))
        except problem.RefusedError as error:
            self._channel.send_json(protocol.REPORT, {"refused": str(error)})

    def _run_locate(self, job: LocateJob) -> None:
        try:
            lines = syntax.find_binding(job.program, job.test_function, job.bound_line)
        except (RecursionError, MemoryError):
            lines = None
        self._start_clock()
        self._channel.send_json(protocol.REPORT, lines)

    def _start_clock(self) -> None:
        if self._memory_mb:
            memory_mb, self._memory_mb = self._memory_mb, 0
            self._limit_memory(memory_mb)
        self._clock_started = True
        self._channel.write(protocol.CLOCK.pack(time.process_time()))

    def _limit_memory(self, memory_mb: int) -> None:
        resource.setrlimit(resource.RLIMIT_AS, (memory_mb << 20, memory_mb << 20))

    def _set_up(self, setup: bytes) -> bool:
        try:
            self._namespace = self._scopes.set_up(setup)
        except BaseException as error:
            self._channel.send_text(protocol.RAISED, describe_error(error))
            return False
        return True

    def _start_program(self) -> None:
        self._program_started = True
        self._channel.send(protocol.SETUP_DONE)

    def _lookup(self, name: str) -> object:
        """The name as a call in the program's namespace would resolve it."""
        scope = self._namespace.get("__builtins__", builtins)
        fallback = scope if isinstance(scope, dict) else getattr(scope, "__dict__", {})
        return self._namespace.get(name, fallback.get(name, _UNBOUND))


def _line_of(bound: object) -> int:
    """Where in the program a function was written, or 0 for any other object."""
    if type(bound) is FunctionType and bound.__code__.co_filename == syntax.FILENAME:
        return bound.__code__.co_firstlineno
    return 0
