"""A reward function for TRL's GRPOTrainer. See docs/trainers.md."""

import os
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

from gradebox import trainers
from gradebox.calls import RulesLike
from gradebox.client import Client
from gradebox.errors import RequestError
from gradebox.local import LocalService
from gradebox.rows import Path


class GradeboxReward:
    """Grades with the service at `url`, or, given `problems` instead, with a grader that it starts itself.

    The tokenizer tells it which completions were cut off. The dataset needs a `problem_id` column.
    With `run`, every rollout is recorded: by the service, or by its own grader in `data_dir`.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        problems: Path | Iterable[Path] | None = None,
        url: str | None = None,
        rules: RulesLike = None,
        run: str | None = None,
        data_dir: Path = "gradebox-data",
        retry_seconds: float = trainers.RETRY_SECONDS,
    ) -> None:
        if problems is not None and url is not None:
            raise RequestError("give `problems` to start a grader, or `url` to use one, not both")
        self.__name__ = "gradebox"  # TRL names the reward's metrics after it
        self._end_ids = trainers.end_token_ids(tokenizer)
        self._rules = rules
        self._run = run
        keeping = [f"--data-dir={os.fspath(data_dir)}"] if run else []
        self._service = None if problems is None else LocalService(problems, keeping)
        self._client = self._service.client() if self._service else Client(url, retry_seconds=retry_seconds)
        self._client.health()
        self._client.grade([], rules=rules)  # a wrong token or rule should fail now

    def __call__(
        self,
        prompts: Sequence[Any],
        completions: Sequence[Any],
        completion_ids: Sequence[Sequence[int]],
        trainer_state: Any = None,
        log_metric: Callable[[str, float], None] | None = None,
        log_extra: Callable[[str, list[Any]], None] | None = None,
        **columns: Any,
    ) -> list[float]:
        if "problem_id" not in columns:
            raise RequestError("the dataset needs a `problem_id` column; `gradebox dataset` writes one")
        items = []
        for index, (prompt, completion, ids) in enumerate(
            zip(prompts, completions, completion_ids, strict=True)
        ):
            row = {
                name: columns[name][index]
                for name in ("problem_id", *trainers.PROMPT_FIELDS)
                if name in columns
            }
            problem_id = trainers.plain(row["problem_id"])
            items.append(
                {
                    "problem_id": problem_id,
                    "group": problem_id,  # TRL gives no group, but a group is one prompt
                    "response": trainers.with_opening_tag(prompt, _text(completion)),
                    "truncated": not self._end_ids.intersection(map(int, ids[-1:])),
                    **trainers.prompt_fields(row),
                }
            )
        run = None
        if self._run and items:
            step = getattr(trainer_state, "global_step", 0)
            run = {"name": self._run, "step": step, "split": columns.get("split", ["train"])[0]}
        grades = self._client.grade(items, rules=self._rules, run=run).grades
        if log_metric and grades:
            rows = [trainers.metrics(grade) for grade in grades]
            for name in rows[0]:
                log_metric(f"gradebox/{name}", fmean(row[name] for row in rows))
        if log_extra:
            log_extra("gradebox_label", [grade.label for grade in grades])
        return [grade.reward for grade in grades]

    def close(self) -> None:
        self._client.close()
        if self._service:
            self._service.close()


def _text(completion: Any) -> str:
    if isinstance(completion, str):
        return completion
    message: dict[str, Any] = next(
        (message for message in reversed(completion) if message.get("role") == "assistant"), {}
    )
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part.get("text", "") for part in content)
    # TRL may have taken the thinking out already. Put it back, so that `thinking: required` holds.
    thinking = message.get("reasoning_content")
    return content if thinking is None else f"<think>{thinking}</think>{content}"
