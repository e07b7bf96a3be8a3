"""The jobs that read source code for the signals. They run none of it, and each sends one REPORT.

Their work is done before the clock starts, so the limits on parsing hold, and not those of a request.
"""

import ast
from contextlib import suppress
from itertools import islice

from gradebox_runner.child import syntax
from gradebox_runner.child.evidence import examples, mending, reading
from gradebox_runner.child.evidence.literals import UNKNOWN, value_of
from gradebox_runner.child.evidence.source import Source, walk
from gradebox_runner.child.process import Process, handles
from gradebox_runner.wire import protocol
from gradebox_runner.wire.evidence import ExamplesJob, ReadJob, words

_MAX_NODES = 20_000


@handles(ReadJob)
def read_source(process: Process, job: ReadJob) -> None:
    """Reports what `reading.read` gives, and the `constants`; or null if the source does not compile."""
    facts = None
    with suppress(Exception):
        text = mending.without_broken_lines(job.text) if job.mends else job.text
        source = Source(text, syntax.compile_program(text), job.entry_names, job.is_script)
        facts = reading.read(source) | {"constants": _constants(source)}
    _report(process, facts)


@handles(ExamplesJob)
def read_examples(process: Process, job: ExamplesJob) -> None:
    blocks: list[ast.Module] = []
    for test in job.tests:
        with suppress(SyntaxError, ValueError):
            blocks.append(syntax.parse(test))
    _report(process, examples.find(blocks, job.entry_names, job.has_main_entry))


def _constants(source: Source) -> list[str]:
    """Returns the words of each constant that the solution uses. `2**31 - 1` is one constant."""
    remarks = {node.value for node in walk(source.solution) if isinstance(node, ast.Expr)}
    values = map(value_of, (node for node in walk(source.solution) if node not in remarks))
    return sorted({words(value) for value in islice(values, _MAX_NODES) if value is not UNKNOWN})


def _report(process: Process, found: object) -> None:
    process.start_clock()
    process.channel.send_json(protocol.REPORT, found)
