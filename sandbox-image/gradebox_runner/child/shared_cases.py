"""Runs many quick cases of a stdin program in one child, if `script_screen.py` finds that it could not tell.

A fork costs some thirty times what a tiny case does. Each case gets new globals and new streams. The worker
takes only a right output from here: a case that fails in any way runs again in a process of its own.
"""

import _thread
import builtins
import io
import resource
import sys
from types import CodeType

from gradebox_runner.child import implicit_imports, main_program, script_screen, syntax
from gradebox_runner.child.process import Process, handles
from gradebox_runner.wire import protocol
from gradebox_runner.wire.data_jobs import SharedCasesJob


@handles(SharedCasesJob)
def run_cases(process: Process, job: SharedCasesJob) -> None:
    """Sends each case's output in hex, for as long as the cases end well."""
    process.start_clock()
    process.start_program()
    if not script_screen.admits(syntax.parse(job.source), job.implicit_imports):
        return
    code = process.compile(job.source)
    recursion_limit = sys.getrecursionlimit()
    for case_input in job.inputs:
        output = _output_of(code, case_input, job.implicit_imports)
        if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10 >= job.resident_mb:
            return
        process.channel.send(protocol.VALUE, output.hex().encode())
        sys.setrecursionlimit(recursion_limit)
        _thread.stack_size(0)


def _output_of(code: CodeType, case_input: bytes, with_implicit_imports: bool) -> bytes:
    written = io.BytesIO()
    sys.stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(case_input)), "utf-8", "surrogateescape", "\n")
    sys.stdout = stdout = io.TextIOWrapper(io.BufferedWriter(written), "utf-8", "backslashreplace", "\n")
    namespace = {"__name__": "__main__", "__builtins__": vars(builtins)}
    if with_implicit_imports:
        implicit_imports.bind(namespace, code)
    main_program.run_to_end(code, namespace)
    main_program.drop_globals(namespace)
    stdout.flush()
    return written.getvalue()
