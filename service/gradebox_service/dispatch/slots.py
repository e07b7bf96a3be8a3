"""The embedded pool's processes, each restarted when it fails."""

import asyncio
import logging
from contextlib import suppress

from gradebox.errors import GradeboxError, SandboxError, error_type
from gradebox_service.dispatch.backlog import Backlog, Request
from gradebox_worker import messages, slot
from gradebox_worker.processes import helper_command
from gradebox_worker.sandbox.local import Confinement

ATTEMPTS = 4  # for a request that fails through our fault
RESTART_DELAY_SECONDS = 1.0
Parts = tuple[bytes, ...]
log = logging.getLogger("gradebox")


class _SlotProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    @classmethod
    async def start(cls, confinement: Confinement) -> "_SlotProcess":
        try:
            process = await asyncio.create_subprocess_exec(
                *helper_command(slot.__name__),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                start_new_session=True,
                limit=1 << 20,
            )
        except OSError as error:
            raise SandboxError(f"cannot start a slot: {error}") from error
        started = cls(process)
        try:
            await started.ask(confinement.to_bytes())
        except BaseException:
            await started.stop()
            raise
        return started

    async def ask(self, *parts: bytes) -> bytes:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None
        assert stdout is not None
        try:
            stdin.write(messages.frame(*parts))
            (size,) = messages.LENGTH.unpack(await stdout.readexactly(messages.LENGTH.size))
            code, payload = messages.unpack(await stdout.readexactly(size))
        except (OSError, EOFError, RuntimeError) as error:  # the last is uvloop's, for a closed pipe
            raise SandboxError("a slot's process died") from error
        if code != slot.OK:
            raise (error_type(code.decode()) or SandboxError)(payload.decode())
        return payload

    async def stop(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        try:
            await asyncio.wait_for(self._process.wait(), 0.5)
        except asyncio.TimeoutError:
            with suppress(ProcessLookupError):
                self._process.kill()  # its fork server and children follow it
            await self._process.wait()


class Slots:
    def __init__(self, confinement: Confinement, size: int) -> None:
        self.size = size
        self.broken = 0  # slots whose process would not start
        self._confinement = confinement
        self.backlog = Backlog[Parts]()
        self._runners: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        starts = (_SlotProcess.start(self._confinement) for _ in range(self.size))
        results = await asyncio.gather(*starts, return_exceptions=True)
        self._runners = [
            asyncio.create_task(self._run(result)) for result in results if isinstance(result, _SlotProcess)
        ]
        await asyncio.sleep(0)  # a runner that has not begun would not stop its process when cancelled
        for result in results:
            if isinstance(result, BaseException):
                await self.close()
                raise result

    async def close(self) -> None:
        for runner in self._runners:
            runner.cancel()
        await asyncio.gather(*self._runners, return_exceptions=True)
        self.backlog.fail_all(SandboxError("the pool is closed"))

    async def _next(self) -> Request[Parts]:
        while (request := self.backlog.pop()) is None:
            self.backlog.changed.clear()
            await self.backlog.changed.wait()
        return request

    async def _run(self, process: _SlotProcess) -> None:
        """A slot retries a failed request itself, on a new process. Handed on, it could fail every slot."""
        failed = None
        while True:
            try:
                failed = await self._serve(process, failed)
            finally:
                await process.stop()
            while (started := await self._start_again(failed)) is None:
                failed = None
            process = started

    async def _serve(self, process: _SlotProcess, request: Request[Parts] | None) -> Request[Parts] | None:
        """Returns when the process is to be replaced, with the request to try again."""
        while True:
            request = request or await self._next()
            try:
                request.settle(await process.ask(*request.work))
            except SandboxError as error:
                log.warning("Replacing a slot: %s", error)
                return request if request.fail(error, ATTEMPTS) else None
            except GradeboxError as error:
                request.settle(error)
            except asyncio.CancelledError:
                request.settle(SandboxError("the pool is closed"))
                raise
            request = None

    async def _start_again(self, failed: Request[Parts] | None) -> _SlotProcess | None:
        try:
            return await _SlotProcess.start(self._confinement)
        except SandboxError as error:
            log.error("A slot does not start: %s", error)
            if failed:
                self.backlog.put_first(failed)
            self.broken += 1
            if self.broken == self.size:
                self.backlog.fail_all(error)
        await asyncio.sleep(RESTART_DELAY_SECONDS)
        self.broken -= 1
        return None
