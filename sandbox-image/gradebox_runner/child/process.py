"""One confined child: it reads a job, and runs the function that handles that kind of job."""

import marshal
import os
import resource
import time
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

from gradebox_runner.child import implicit_imports, syntax
from gradebox_runner.child.solution_module import SolutionModules
from gradebox_runner.child.stateless import StateScreen
from gradebox_runner.confine import rlimits
from gradebox_runner.wire import pristine, protocol
from gradebox_runner.wire.channel import Channel
from gradebox_runner.wire.jobs import Program, Setup
from gradebox_runner.wire.protocol import describe_error

globals()["__builtins__"] = pristine.BUILTINS

_Job = TypeVar("_Job", bound=protocol.Job)
_Handler = Callable[["Process", _Job], None]
_HANDLERS: dict[str, tuple[Any, _Handler[Any]]] = {}
_to_json = pristine.json_encoder()


def handles(job_type: type[_Job]) -> Callable[[_Handler[_Job]], _Handler[_Job]]:
    """Marks the function that runs this kind of job.

    The fork server imports every module that may have one.
    """

    def register(handler: _Handler[_Job]) -> _Handler[_Job]:
        _HANDLERS[job_type.__name__] = (job_type, handler)
        return handler

    return register


class Process:
    """What a handler works with. It calls `start_clock` before it sends anything, then `set_up`."""

    def __init__(
        self,
        channel: Channel,
        peer: Channel | None,
        spare_file: int | None,
        screen: StateScreen,
        modules: SolutionModules,
    ) -> None:
        self.channel = channel
        self.peer = peer  # in a pair, to the other child
        self.spare_file = spare_file  # an empty file in memory, which can be written until `start_clock`
        self.screen = screen
        self.modules = modules
        self.namespace: dict[str, Any] = {}
        self.reports_to_peer = False
        self.set_limit = rlimits.set_limit
        self._memory_mb = 0
        self._clock_started = self._program_started = False

    def run(self) -> None:
        kind, fields, self._memory_mb = marshal.loads(self.channel.receive())
        self.set_limit(resource.RLIMIT_AS, max(self._memory_mb, protocol.PARSE_MEMORY_MB) << 20)
        job_type, handler = _HANDLERS[kind]
        handler(self, job_type(*fields))

    def compile(self, program: Program) -> CodeType:
        if isinstance(program, str):
            return syntax.compile_program(program)
        if not program:
            raise MemoryError("its code was too large to pass on")
        code: CodeType = marshal.loads(marshal.loads(program)[0])
        return code

    def start_clock(self) -> None:
        """Ends the parsing. The check's own limits hold from here on."""
        self._clock_started = True
        self.channel.write(protocol.CLOCK.pack(time.process_time()))
        if self.spare_file is not None:
            os.close(self.spare_file)
        self.set_limit(resource.RLIMIT_FSIZE, 0)
        if 0 < self._memory_mb < protocol.PARSE_MEMORY_MB:
            self.set_limit(resource.RLIMIT_AS, self._memory_mb << 20)

    def set_up(self, setup: Setup, *codes: CodeType) -> bool:
        """Runs the problem's setup in `namespace`, where `codes` will run.

        If that fails, it tells the worker.
        """
        setup_code, wants_implicit_imports = setup
        try:
            self.namespace = self.modules.set_up(setup_code)
            if wants_implicit_imports:
                implicit_imports.bind(self.namespace, *codes)
        except BaseException as error:
            self.channel.send_text(protocol.RAISED, describe_error(error))
            return False
        return True

    def start_program(self) -> None:
        """Tells the worker to trust no later line."""
        self._program_started = True
        self.channel.send(protocol.SETUP_DONE)

    def begin(self, setup: Setup, *codes: CodeType) -> bool:
        """The three steps above, for a job that describes no program. False if the setup failed."""
        self.start_clock()
        self.channel.send(protocol.PROGRAM)
        if not self.set_up(setup, *codes):
            return False
        self.start_program()
        return True

    def report(self, sighting: dict[str, Any]) -> None:
        """Tells the worker of something that the program was seen to do."""
        if self.reports_to_peer and self.peer:
            self.peer.send_message(protocol.SEEN + _to_json(sighting).encode())
        else:
            self.channel.send_json(protocol.SEEN, sighting)

    def report_failure(self, error: BaseException) -> None:
        """Before the program starts a failure is the runner's, unless the program's size is the cause."""
        if not self._clock_started:
            self.start_clock()
        programs_doing = self._program_started or isinstance(error, (MemoryError, RecursionError))
        self.channel.send_text(protocol.RAISED if programs_doing else protocol.FAULT, describe_error(error))
