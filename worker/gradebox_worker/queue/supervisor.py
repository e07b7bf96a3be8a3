"""`gradebox worker`'s main process: keeps its slots running, and drains them when told to stop."""

import json
import logging
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict, dataclass

from gradebox.errors import SandboxError
from gradebox_worker import messages
from gradebox_worker.processes import helper_command

RESTART_DELAY_SECONDS = 1.0
UPKEEP_SECONDS = 5.0
log = logging.getLogger("gradebox")


@dataclass(frozen=True)
class SlotSettings:
    redis_url: str
    sandbox: str
    log_format: str
    health_file: str | None


class Supervisor:
    def __init__(self, settings: SlotSettings, sandbox_settings: bytes, size: int) -> None:
        self._stopping = threading.Event()
        self._greeting = (json.dumps(asdict(settings)).encode(), sandbox_settings)
        self._size = size

    def stop(self) -> None:
        """Safe in a signal handler, which may have interrupted the holder of the event's lock."""
        threading.Thread(target=self._stopping.set).start()

    def run(self, upkeep: Callable[[], None]) -> None:
        """Returns once stopped and drained. Raises SandboxError if a slot does not start the first time."""
        starts: list[Future[str]] = [Future() for _ in range(self._size)]
        with ThreadPoolExecutor(self._size) as threads:
            keepers = [threads.submit(self._keep_slot, start) for start in starts]
            try:
                for start in starts:
                    if (failure := start.result()) and not self._stopping.is_set():
                        raise SandboxError(failure)
                log.info("Working with %d slots", self._size)
                while not self._stopping.wait(UPKEEP_SECONDS):
                    upkeep()
                log.info("Draining")
            finally:
                self._stopping.set()
                wait(keepers)

    def _keep_slot(self, first_start: Future[str]) -> None:
        while True:
            try:
                failure = self._run_slot(first_start)
            except OSError as error:
                failure = str(error)
            if not first_start.done():
                first_start.set_result(failure)
            elif not self._stopping.is_set():
                log.warning("Restarting a slot: %s", failure)
            if self._stopping.wait(RESTART_DELAY_SECONDS):
                return

    def _run_slot(self, first_start: Future[str]) -> str:
        """Why the slot ended. Leaving the block closes its stdin, and waits for the job that it is on."""
        command = helper_command("gradebox_worker.queue.slot")
        pipe = subprocess.PIPE
        with (
            subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as process,
            suppress(EOFError),
        ):
            assert process.stdin is not None
            assert process.stdout is not None
            messages.send(process.stdin, *self._greeting)
            if failure := messages.receive(process.stdout)[0]:
                return failure.decode()
            if not first_start.done():
                first_start.set_result("")
            while process.poll() is None:
                if self._stopping.wait(0.2):
                    return "stopped"
            return messages.receive(process.stdout)[0].decode()
        return f"its process exited with status {process.returncode}"
