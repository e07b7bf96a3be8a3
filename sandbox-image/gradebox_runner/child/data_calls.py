"""Calls a program's entry point with a problem's `calls`, and sends each result to the worker."""

from marshal import loads
from typing import Any

from gradebox_runner.child import explanation, loading
from gradebox_runner.child.process import Process, handles
from gradebox_runner.wire import pristine, protocol, values
from gradebox_runner.wire.data_jobs import ArgumentsJob
from gradebox_runner.wire.jobs import Entry, LoadJob

globals()["__builtins__"] = pristine.BUILTINS


@handles(ArgumentsJob)
def run_calls(process: Process, job: ArgumentsJob) -> None:
    if not loading.load(process, LoadJob(*job.load)):
        return
    channel = process.channel
    # It goes on after a failure, for the sake of partial credit. Otherwise the worker ends it.
    for number, arguments in enumerate(job.arguments, 1):
        if number == job.explain_call:
            channel.send_json(protocol.REPORT, _explained(process.namespace, job.entries, arguments))
            return
        try:
            result = _entry_point(process.namespace, job.entries)(*loads(arguments))
            channel.send(protocol.VALUE, values.encode(result))
        except values.NotPlainError as error:
            channel.send_text(protocol.NOT_PLAIN, str(error)[:200])
        except BaseException as error:
            channel.send_text(protocol.RAISED, protocol.describe_error(error))


def _entry_point(namespace: dict[str, Any], entries: list[Entry]) -> Any:
    for owner, name in entries:
        if owner is None and name in namespace:
            return namespace[name]
        if owner is not None and hasattr(namespace.get(owner), name):
            return getattr(namespace[owner](), name)
    wanted = " or ".join(f"{owner}.{name}" if owner else name for owner, name in entries)
    raise NameError(f"the program does not define {wanted}")


def _explained(namespace: dict[str, Any], entries: list[Entry], arguments: bytes) -> dict[str, str | None]:
    explanation.printed.take()  # what earlier calls printed
    try:
        result = _entry_point(namespace, entries)(*loads(arguments))
    except BaseException as error:
        return explanation.of(error)
    return {**explanation.of(None), "got": explanation.shown(result)}
