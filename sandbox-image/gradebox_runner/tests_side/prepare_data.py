"""Tries the code that comes with `cases` or `calls`: the setup, the reference and the shown tests."""

import time
import unicodedata
from typing import Any

from gradebox_runner.child import evidence
from gradebox_runner.child.process import Process, handles
from gradebox_runner.tests_side.prepare import run_setup, shown_fingerprint
from gradebox_runner.tests_side.source import RefusedError, load_reference
from gradebox_runner.wire import protocol
from gradebox_runner.wire.data_jobs import PrepareDataJob
from gradebox_runner.wire.protocol import describe_error


@handles(PrepareDataJob)
def prepare_data(process: Process, job: PrepareDataJob) -> None:
    process.start_clock()
    process.start_program()
    try:
        process.channel.send_json(protocol.REPORT, _fields(process, job))
    except RefusedError as error:
        process.channel.send_json(protocol.REPORT, {"refused": str(error)})


def _fields(process: Process, job: PrepareDataJob) -> dict[str, Any]:
    """Returns the fields of the worker's `DataProblem` that only a child can work out."""
    setup, namespace = run_setup(process, job.setup_code)
    fields = {
        "setup": setup.hex(),
        "heavy_setup": bool(job.setup_code),
        "test_function": unicodedata.normalize("NFKC", job.test_function),
        "shown_fingerprint": shown_fingerprint(job.shown_tests, job.test_function),
        "reference_constants": evidence.read_reference(
            job.reference_solution, [name for _, name in job.entries]
        ),
    }
    if not (job.entries and job.reference_solution):  # a stdin program cannot be loaded without running it
        return fields | {"reference_error": _compile_error(job.reference_solution)}
    began = time.process_time()
    loaded, why = load_reference(job.reference_solution, namespace, job.implicit_imports)
    if not any(hasattr(loaded.get(owner), name) if owner else name in loaded for owner, name in job.entries):
        why = why or f"it does not define {job.entries[0][1]}"
    return fields | {"reference_error": why, "reference_load_seconds": time.process_time() - began}


def _compile_error(source: str | None) -> str | None:
    try:
        compile(source or "", "<source>", "exec", dont_inherit=True)
    except Exception as error:
        return describe_error(error)
    return None
