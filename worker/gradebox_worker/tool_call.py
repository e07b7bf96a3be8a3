"""Runs an agent's tool call: one shell command on a workspace's files, in a scratch folder."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from gradebox import _workspace as workspace
from gradebox._errors import ProblemError
from gradebox_runner.host import commands
from gradebox_runner.host.commands import Command, Completed
from gradebox_worker.sandboxes import Sandbox

Changes = Mapping[str, str | None]  # by path; None deletes a file

MAX_OUTPUT_BYTES = 4 << 20  # a command that prints more is stopped
SHOWN_BYTES = 32_000  # of the output: half from its start, and half from its end
_SHOWN_LOSSES = 10
_KILLED = 137
_STOPPED_FOR: dict[commands.Limit, str] = {
    "cpu": "used more than {call.cpu_seconds:g} s of CPU time",
    "sleep": "waited for more than {call.cpu_seconds:g} s",
    "memory": "used more than {call.memory_mb} MB of memory",
    "processes": f"started more than {commands.MAX_PROCESSES} processes",
    "threads": "started too many threads",
    "disk": f"wrote more than {commands.MAX_DISK_MB} MB or {commands.MAX_DISK_FILES} files",
    "output": f"printed more than {MAX_OUTPUT_BYTES >> 20} MB",
}


class ToolCall(NamedTuple):
    """What a slot is given. It travels as JSON, and holds neither hidden files nor the reference."""

    task_files: Mapping[str, str]
    changes: Changes
    command: str
    cpu_seconds: float
    memory_mb: int


def run(sandbox: Sandbox, call: ToolCall) -> str:
    """Returns an `ExecResult` as JSON, whatever the command does.

    Raises ProblemError if this host cannot run commands, and SandboxError if the sandbox fails.
    """
    if why := sandbox.lacks("folders"):
        raise ProblemError(why)
    done = sandbox.execute(as_command(call)._replace(max_changed_bytes=workspace.MAX_TOTAL_BYTES))
    changes, notes = _keep_changes(call.task_files, workspace.applied(call.task_files, call.changes), done)
    if done.limit:
        notes.insert(0, f"the command was stopped, since it {_STOPPED_FOR[done.limit].format(call=call)}")
    return json.dumps(
        {
            "exit_code": _KILLED if done.limit else done.status if done.status >= 0 else 128 - done.status,
            "output": _shown(done.stdout) + "".join(f"\n[gradebox: {note}]" for note in notes),
            "timed_out": done.limit in ("cpu", "sleep"),
            "files": changes,
        }
    )


def as_command(call: ToolCall) -> Command:
    files = workspace.applied(call.task_files, call.changes)
    return Command(
        # An argument cannot hold a NUL, and a shell drops them from a script too.
        commands.shell(call.command.replace("\0", "")),
        files=workspace.encoded(files),
        executable=[path for path, text in files.items() if text.startswith("#!")],
        cpu_seconds=call.cpu_seconds,
        memory_mb=call.memory_mb,
        max_output_bytes=MAX_OUTPUT_BYTES,
        merges_stderr=True,
    )


def check_changes(task_files: Mapping[str, str], changes: Changes) -> None:
    """Raises ValueError if the changes, or the workspace that they lead to, break a workspace's limits."""
    workspace.check_files(changes)
    workspace.check_files(workspace.applied(task_files, changes))


def _keep_changes(
    task_files: Mapping[str, str], before: Mapping[str, str], done: Completed
) -> tuple[Changes, list[str]]:
    """Returns all changes from the task's files, valid for the next call, and notes on what was not kept."""
    edits, losses = _text_files(done)
    notes = [f"not kept: {path[:80]!a} {why}" for path, why in sorted(losses.items())[:_SHOWN_LOSSES]]
    if len(losses) > _SHOWN_LOSSES:
        notes.append(f"not kept: {len(losses) - _SHOWN_LOSSES} more files")

    def all_changes(kept: Changes) -> Changes:
        after = workspace.applied(before, kept)
        paths = sorted({*task_files, *after})
        return {path: after.get(path) for path in paths if after.get(path) != task_files.get(path)}

    to_old_files = {path: text for path, text in edits.items() if path in before}
    for kept, lost in ((edits, "the new files"), (to_old_files, "any other change")):
        try:
            check_changes(task_files, changes := all_changes(kept))
        except ValueError as error:
            notes.append(f"not kept: {lost}, since {error}")
        else:
            return changes, notes
    return all_changes({}), notes


def _text_files(done: Completed) -> tuple[Changes, dict[str, str]]:
    """Sorts what a command changed into what a request can carry, and why each other file cannot be."""
    edits: dict[str, str | None] = {}
    losses = dict(done.left_out)
    for path, data in done.changed.items():
        if path in losses:  # a file that became a link is not deleted, but stays as it was
            continue
        if fault := workspace.path_fault(path):
            losses[path] = fault
        elif data is None:
            edits[path] = None
        elif len(data) > workspace.MAX_FILE_BYTES:
            losses[path] = f"is larger than {workspace.MAX_FILE_BYTES >> 20} MB"
        elif b"\0" in data or (text := data.decode("utf-8", "replace")).encode() != data:
            losses[path] = "is not UTF-8 text"
        else:
            edits[path] = text
    return edits, losses


def _shown(output: bytes) -> str:
    if (cut := len(output) - SHOWN_BYTES) > 0:
        half = SHOWN_BYTES // 2
        output = b"%s\n[gradebox: %d bytes are left out]\n%s" % (output[:half], cut, output[-half:])
    return output.decode("utf-8", "replace")
