"""Rewards for verl 0.9: a reward manager, and a plain `compute_score`. See docs/trainers.md."""

import logging
import os
from collections.abc import Mapping
from itertools import compress
from typing import Any

import pyarrow.parquet
from verl.experimental.reward_loop.reward_manager.base import RewardManagerBase
from verl.utils.fs import copy_to_local

from gradebox import trainers
from gradebox.client import AsyncClient, Client
from gradebox.errors import GradeboxError
from gradebox.models import Grade, Rules, Run
from gradebox.trainers import plain
from gradebox.validation import parse_body

_SETTINGS = {"url", "run", "rules", "retry_seconds", "start_seconds"}
START_SECONDS = 60.0  # the service may be starting beside the trainer
log = logging.getLogger("gradebox")


class GradeboxRewardManager(RewardManagerBase):  # type: ignore[misc]
    """Reads its settings from `+reward.gradebox.*`, and its token from GRADEBOX_TOKEN."""

    def __init__(self, config: Any, tokenizer: Any, compute_score: Any = None, **unused: Any) -> None:
        super().__init__(config, tokenizer, compute_score)
        settings = config.reward.get("gradebox") or {}
        if unknown := set(settings) - _SETTINGS:
            raise GradeboxError(
                f"reward.gradebox.{min(unknown)} is not one of {', '.join(sorted(_SETTINGS))}"
            )
        self._rules = parse_body(Rules, dict(settings.get("rules") or {}))
        self._run_name = str(settings.get("run") or config.trainer.experiment_name)
        self._end_ids = trainers.end_token_ids(tokenizer)
        self._dropped = 0
        _check_thinking_tag(tokenizer)
        with Client(
            settings.get("url"), retry_seconds=settings.get("start_seconds", START_SECONDS)
        ) as client:
            client.grade([], rules=self._rules)  # unlike /healthz, this also tries the token and the rules
            _check_problems(config.data, [problem.id for problem in client.problems()])
        self._client = AsyncClient(
            settings.get("url"), retry_seconds=settings.get("retry_seconds", trainers.RETRY_SECONDS)
        )

    async def run_single(self, data: Any) -> dict[str, Any]:
        rollout = data[-1:][0]  # of several turns, verl rewards the last
        fields, extra = rollout.non_tensor_batch, rollout.non_tensor_batch.get("extra_info") or {}
        prompt_ids, response_ids = _unpadded(rollout.batch)
        response = await self.loop.run_in_executor(None, self._decode, prompt_ids, response_ids)
        item = {
            "problem_id": plain(fields["reward_model"]["ground_truth"]),
            "response": response,
            "truncated": self._is_truncated(prompt_ids, response_ids),
            "group": plain(fields.get("uid")),
            **trainers.prompt_fields(extra),
        }
        step = max(int(plain(fields.get("global_steps")) or 0), 0)
        run = Run(name=self._run_name, step=step, split=str(extra.get("split") or "train"))
        try:
            (grade,) = (await self._client.grade([item], rules=self._rules, run=run)).grades
        except GradeboxError as error:
            self._dropped += 1
            log.error(
                "NO REWARD for a rollout of step %d (%d so far in this worker): %s",
                step,
                self._dropped,
                error,
            )
            raise
        return {
            "reward_score": grade.reward,
            "reward_extra_info": {**_extras(grade), "dropped": float(self._dropped)},
        }

    def _decode(self, prompt_ids: list[int], response_ids: list[int]) -> str:
        prompt_end, response = (
            self.tokenizer.decode(ids, skip_special_tokens=True) for ids in (prompt_ids[-16:], response_ids)
        )
        return trainers.with_opening_tag(prompt_end, response)

    def _is_truncated(self, prompt_ids: list[int], response_ids: list[int]) -> bool:
        """By the configured length. Responses arrive unpadded, so every one fills its tensor."""
        rollout = self.config.actor_rollout_ref.rollout
        room = rollout.response_length
        if rollout.get("max_model_len"):
            room = min(room, rollout.max_model_len - len(prompt_ids))
        return len(response_ids) >= room and not self._end_ids.intersection(response_ids[-1:])


async def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    *,
    url: str | None = None,
    rules: Mapping[str, Any] | None = None,
    retry_seconds: float = trainers.RETRY_SECONDS,
    **unused: Any,
) -> dict[str, float]:
    """Sees only text, so it is blind to truncation after the thinking has closed. Prefer the manager."""
    item = {
        "problem_id": plain(ground_truth),
        "response": solution_str,
        **trainers.prompt_fields(extra_info or {}),
    }
    (grade,) = (
        await trainers.shared_client(url, retry_seconds).grade([item], rules=dict(rules or {}))
    ).grades
    return {"score": grade.reward, **_extras(grade)}


def _extras(grade: Grade) -> dict[str, float]:
    return {"acc": float(grade.correct), **trainers.metrics(grade)}  # verl makes `acc` the headline


def _unpadded(batch: Any) -> tuple[list[int], list[int]]:
    prompt, response, mask = (batch[name].tolist() for name in ("prompts", "responses", "attention_mask"))
    prompt_mask, response_mask = mask[: len(mask) - len(response)], mask[len(mask) - len(response) :]
    return list(compress(prompt, prompt_mask)), list(compress(response, response_mask))


def _check_thinking_tag(tokenizer: Any) -> None:
    ids = tokenizer.encode("a</think>b", add_special_tokens=False)
    if "</think>" not in tokenizer.decode(ids, skip_special_tokens=True):
        raise GradeboxError(
            "this tokenizer drops </think> as a special token, so thinking would be graded as the answer; "
            'set "special": false for it in tokenizer.json and tokenizer_config.json'
        )


def _check_problems(data_config: Any, known: list[str]) -> None:
    for files in (data_config.get("train_files"), data_config.get("val_files")):
        for file in [files] if isinstance(files, str) else files or ():
            if file.endswith(".parquet"):
                table = pyarrow.parquet.read_table(
                    copy_to_local(os.path.expanduser(file)), columns=["reward_model"]
                )
                wanted = (row["reward_model"]["ground_truth"] for row in table.to_pylist())
                trainers.require_problems(wanted, known, file)
