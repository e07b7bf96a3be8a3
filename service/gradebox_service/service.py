"""What the service does with a request, apart from HTTP."""

from collections.abc import Mapping, Sequence

from gradebox import __version__
from gradebox.errors import GradeboxError, ProblemError, UnknownProblemError
from gradebox.models import GradeRequest, GradeResult, GraderInfo, Health, Item, Problem, Rules, Summary
from gradebox.validation import brief, name_item
from gradebox_service.dispatch import Dispatcher, Task


class Service:
    def __init__(self, dispatcher: Dispatcher, problems: Mapping[str, Problem], default_rules: Rules) -> None:
        self._dispatcher = dispatcher
        self._problems = problems
        self._default_rules = default_rules

    async def grade(self, request: GradeRequest) -> GradeResult:
        rules = request.rules.over(self._default_rules) if request.rules else self._default_rules
        try:
            tasks = resolve(request.items, self._problems)
            capacity = await self._dispatcher.capacity()
            grades = await self._dispatcher.grade(tasks, rules)
        except GradeboxError as error:
            if error.item is None:
                raise
            item = request.items[error.item]
            raise type(error)(
                f"{name_item(error.item, item.id)}: {cause(error, item)}", item=error.item
            ) from None
        grader = GraderInfo(
            version=__version__, python=capacity.python, rules=rules, isolation=capacity.isolation
        )
        return GradeResult(grades=grades, summary=Summary.of(grades), grader=grader)

    async def health(self) -> Health:
        capacity = await self._dispatcher.capacity()
        return Health(
            version=__version__,
            slots=capacity.slots,
            problems=len(self._problems),
            isolation=capacity.isolation,
        )


def resolve(items: Sequence[Item], problems: Mapping[str, Problem]) -> list[Task]:
    tasks = []
    for index, item in enumerate(items):
        problem = item.problem or problems.get(str(item.problem_id))
        if problem is None:
            loaded = f"{len(problems)} are loaded" if problems else "none is loaded; see --problems"
            raise UnknownProblemError(f"unknown problem {brief(item.problem_id)} ({loaded})", item=index)
        tasks.append(Task(item, problem))
    return tasks


def cause(error: GradeboxError, item: Item) -> str:
    if not isinstance(error, ProblemError):
        return error.message
    problem_id = item.problem.id if item.problem else item.problem_id
    name = "its problem" if problem_id is None else f"problem {brief(problem_id)}"
    return f"{name} cannot be graded: {error.message}"
