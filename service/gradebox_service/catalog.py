"""The problems that an item can name: those from `--problems`, and those uploaded and kept."""

import asyncio
import json
import logging
from collections.abc import Mapping

from gradebox.errors import (
    ConflictError,
    GradeboxError,
    NotFoundError,
    ProblemError,
    RequestError,
    UnavailableError,
)
from gradebox.models import Problem, ProblemInfo, ProblemUpload, to_json
from gradebox.validation import brief, name_row
from gradebox_service.dispatch import Dispatcher
from gradebox_service.store import Store

log = logging.getLogger("gradebox")


class Catalog:
    def __init__(
        self, from_files: Mapping[str, Problem], store: Store, dispatcher: Dispatcher, *, shared: bool = False
    ) -> None:
        """`shared`: other processes answer on the same port, and would not learn of an upload to this one."""
        self.problems = dict(from_files)
        self._from_files = from_files
        self._store = store
        self._dispatcher = dispatcher
        self._shared = shared
        self._uploading = asyncio.Lock()

    async def restore(self) -> None:
        for (data,) in await self._store.read("SELECT problem FROM problems"):
            problem = Problem(**json.loads(data))
            if self.problems.setdefault(str(problem.id), problem).digest != problem.digest:
                log.warning(
                    "Problem %s from --problems hides a different one that was uploaded", brief(problem.id)
                )

    async def prepare(self) -> None:
        """Makes the first use of each problem as quick as any other, and warns of those that are refused."""
        problems = dict(self.problems)
        while problems:
            try:
                refused = await self._dispatcher.load(problems.values())
            except UnavailableError:
                await asyncio.sleep(1)
                continue
            for key, problem in problems.items():
                if problem.digest in refused:
                    log.warning("Problem %s cannot be graded: %s", brief(key), refused[problem.digest])
            log.info("Prepared %d problems", len(problems))
            return

    def get(self, key: str) -> Problem:
        if key not in self.problems:
            raise NotFoundError(f"unknown problem {brief(key)}")
        return self.problems[key]

    def describe(self, key: str) -> ProblemInfo:
        problem = self.problems[key]
        from_file = key in self._from_files
        return ProblemInfo(
            id=key, digest=problem.digest, tests=len(problem.tests), source="file" if from_file else "upload"
        )

    async def upload(self, upload: ProblemUpload) -> list[ProblemInfo]:
        """Keeps all the problems or none."""

        def fault(kind: type[GradeboxError], index: int, why: str) -> GradeboxError:
            return kind(f"{name_row('problems', index, upload.problems[index].id)}: {why}", item=index)

        async with self._uploading:
            new: dict[str, Problem] = {}
            for index, problem in enumerate(upload.problems):
                key = str(problem.id)
                if problem.id in (None, ""):
                    raise fault(RequestError, index, "`id` is missing")
                if new.setdefault(key, problem).digest != problem.digest:
                    raise fault(RequestError, index, "an earlier problem in this request has the same id")
                if conflict := self._conflict(key, problem, upload.replace):
                    raise fault(ConflictError, index, conflict)
            refused = await self._dispatcher.load(new.values())
            for index, problem in enumerate(upload.problems):
                if problem.digest in refused:
                    raise fault(ProblemError, index, f"it cannot be graded: {refused[problem.digest]}")
            rows = [(key.encode("utf-8", "surrogatepass"), to_json(problem)) for key, problem in new.items()]
            await self._store.write(("INSERT OR REPLACE INTO problems VALUES (?, ?)", rows))
            self.problems |= new
            return [self.describe(key) for key in new]

    def _conflict(self, key: str, problem: Problem, replace: bool) -> str | None:
        known = self.problems.get(key)
        if known is not None and known.digest == problem.digest:
            return None
        if self._shared:
            return "under --share-port it would reach one process only; give it with --problems"
        if key in self._from_files:
            return "a different problem from --problems has this id"
        if known is not None and not replace:
            return "a different problem has this id; set `replace`"
        return None
