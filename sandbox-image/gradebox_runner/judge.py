"""The child that runs test code. It holds the expected values and no code of the response."""

import importlib
from typing import Any

from gradebox_runner import protocol
from gradebox_runner.channel import Channel
from gradebox_runner.problem import load_reference
from gradebox_runner.protocol import JudgeJob, describe_error
from gradebox_runner.proxy import Line, Remote


def run_tests(job: JudgeJob, namespace: dict[str, Any], channel: Channel) -> None:
    """Sends a CALL for each call of the solution, and a verdict after each test."""

    def ask(request: bytes) -> bytes:
        channel.send(protocol.CALL, request)
        return channel.receive()

    if job.borrowed:
        with_reference, _ = load_reference(job.reference_solution, namespace)
        for name in job.borrowed:
            namespace[name] = (
                with_reference[name] if name in with_reference else importlib.import_module(name)
            )
    line = Line(ask, {name: namespace[name] for name in job.node_classes}, job.float_tolerance)
    namespace[job.root] = Remote(line)
    tests = list(protocol.unpack_code(job.tests))
    for number, test in enumerate(tests, 1):
        verdict: dict[str, str] = {}
        try:
            exec(test, namespace)
        except BaseException as error:
            raised = getattr(error, "from_response", None)
            # Any other error is the test tripping over a wrong result, as in `len(None)`.
            verdict = {"raised": raised} if raised else {"failed": describe_error(error).partition(":")[0]}
        if line.fault:
            verdict = {"refused": f"test {number} {line.fault}"}
        elif not line.calls and (verdict or number == len(tests)):
            why = (
                "fails before it calls the solution" if verdict else "ends, and the solution was never called"
            )
            verdict = {"refused": f"test {number} {why}"}
        channel.send_json(protocol.REPORT, verdict)
