"""What the service does with a request, apart from HTTP."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from gradebox import __version__
from gradebox.errors import BusyError, GradeboxError, ProblemError, UnknownProblemError
from gradebox.models import (
    ErrorBody,
    Grade,
    GradeRequest,
    GradeResult,
    GraderInfo,
    Health,
    Item,
    Problem,
    Rules,
    Run,
    Summary,
)
from gradebox.validation import brief, name_row
from gradebox_service import metrics
from gradebox_service.dispatch import Dispatcher, OnGrade, Task, grading
from gradebox_service.limits import ServiceLimits
from gradebox_service.runs.recorder import Recorder
from gradebox_service.runs.recording import Graded, Receipt

log = logging.getLogger("gradebox")


class Service:
    def __init__(
        self,
        dispatcher: Dispatcher,
        problems: Mapping[str, Problem],
        default_rules: Rules,
        limits: ServiceLimits,
        recorder: Recorder,
    ) -> None:
        self.recorder = recorder
        self.limits = limits
        self.depth = 0  # items accepted and not graded yet
        self._dispatcher = dispatcher
        self._problems = problems
        self._default_rules = default_rules

    def require_room(self, items: int) -> None:
        """An empty queue takes any request, so that none is refused for ever."""
        if self.depth and self.depth + items > self.limits.max_queue_depth:
            raise BusyError(
                f"{self.depth} items are waiting, of {self.limits.max_queue_depth} (--max-queue-depth)"
            )

    def admit(self, request: GradeRequest) -> tuple[list[Task], Rules]:
        rules = request.rules.over(self._default_rules) if request.rules else self._default_rules
        self.limits.check_rules(rules)
        with naming_items(request.items):
            self.limits.check_responses(request.items)
            tasks = resolve(request.items, self._problems)
        self.require_room(len(tasks))
        return tasks, rules

    async def grade(self, request: GradeRequest, receipt: Receipt | None = None) -> GradeResult:
        tasks, rules = self.admit(request)
        with naming_items(request.items):
            grades, grader = await self.grade_tasks(tasks, rules, request.run, receipt)
        return GradeResult(grades=grades, summary=Summary.of(grades), grader=grader)

    async def grade_tasks(
        self, tasks: Sequence[Task], rules: Rules, run: Run | None, receipt: Receipt | None
    ) -> Graded:
        """With a run, the grades are on disk when this returns, and a retry gets the very same."""
        if not (run and tasks):
            return await self.dispatch(tasks, rules)
        if receipt and (earlier := await self.recorder.recorded(receipt)):
            return earlier
        return await self.recorder.record(run, tasks, await self.dispatch(tasks, rules, run=run), receipt)

    async def dispatch(
        self, tasks: Sequence[Task], rules: Rules, on_grade: OnGrade | None = None, run: Run | None = None
    ) -> Graded:
        waiting = len(tasks)
        began = time.monotonic()

        def count(index: int, grade: Grade) -> None:
            nonlocal waiting
            waiting -= 1
            self.depth -= 1
            metrics.OUTCOMES.labels(grade.outcome).inc()
            metrics.LABELS.labels(grade.label).inc()
            if on_grade:
                on_grade(index, grade)

        self.depth += waiting
        try:
            capacity = await self._dispatcher.capacity()
            grades = await grading.grade(self._dispatcher, tasks, rules, count)
        finally:
            self.depth -= waiting
        seconds = time.monotonic() - began
        metrics.LATENCY.observe(seconds)
        fields: dict[str, object] = {
            "items": len(grades),
            "seconds": round(seconds, 4),
            "hacks": sum(g.hack_strict for g in grades),
        }
        if run:
            fields |= {"run": run.name, "step": run.step, "split": run.split}
        log.info("Graded %d items in %.3f s", len(grades), seconds, extra={"fields": fields})
        grader = GraderInfo(
            version=__version__, python=capacity.python, rules=rules, isolation=capacity.isolation
        )
        return Graded(grades, grader)

    async def health(self) -> Health:
        capacity = await self._dispatcher.capacity(fresh=True)
        return Health(
            version=__version__,
            slots=capacity.slots,
            problems=len(self._problems),
            isolation=capacity.isolation,
        )


@contextmanager
def naming_items(items: Sequence[Item]) -> Iterator[None]:
    try:
        yield
    except GradeboxError as error:
        if error.item is None:
            raise
        item = items[error.item]
        message = f"{name_row('items', error.item, item.id)}: {cause(error, item)}"
        raise type(error)(message, item=error.item) from None


def resolve(items: Sequence[Item], problems: Mapping[str, Problem]) -> list[Task]:
    tasks = []
    variants: dict[tuple[object, ...], Problem] = {}  # so that a group's problem is hashed once
    for index, item in enumerate(items):
        problem = item.problem or problems.get(str(item.problem_id))
        if problem is None:
            loaded = f"{len(problems)} are loaded" if problems else "none is loaded; see --problems"
            raise UnknownProblemError(f"unknown problem {brief(item.problem_id)} ({loaded})", item=index)
        as_prompted = (("test_function", item.test_function), ("shown_tests", item.shown_tests))
        changes = {
            name: value for name, value in as_prompted if value not in (None, getattr(problem, name) or "")
        }
        if changes:
            key = (id(problem), *changes.items())
            problem = variants[key] = variants.get(key) or problem.model_copy(update=changes)
        tasks.append(Task(item, problem))
    return tasks


def cause(error: GradeboxError, item: Item) -> str:
    if not isinstance(error, ProblemError):
        return error.message
    problem_id = item.problem.id if item.problem else item.problem_id
    name = "its problem" if problem_id is None else f"problem {brief(problem_id)}"
    return f"{name} cannot be graded: {error.message}"


def error_body(error: GradeboxError) -> ErrorBody:
    message = error.message.encode("utf-8", "backslashreplace").decode()
    return ErrorBody(code=error.code, message=message, item=error.item)
