"""A reward function for slime's `--custom-rm-path`. It reads GRADEBOX_URL and GRADEBOX_TOKEN."""

from typing import Any

from gradebox import trainers


async def reward(args: Any, sample: Any, **unused: Any) -> Any:
    """One sample, or a list of them under `--group-rm`. With `--reward-key`, each reward is a dict."""
    samples = sample if isinstance(sample, list) else [sample]
    result = await trainers.shared_client(None, trainers.RETRY_SECONDS).grade(map(_item, samples))
    as_dicts = bool(getattr(args, "reward_key", None))
    rewards = [
        {"reward": grade.reward, **trainers.metrics(grade)} if as_dicts else grade.reward
        for grade in result.grades
    ]
    return rewards if isinstance(sample, list) else rewards[0]


def _item(sample: Any) -> dict[str, Any]:
    status = str(getattr(sample.status, "value", sample.status)).lower()
    return {
        **trainers.label_fields(sample.label),
        "response": trainers.with_opening_tag(sample.prompt, sample.response),
        # An aborted sample was cut off as well. Any status but these says nothing.
        "truncated": {"truncated": True, "aborted": True, "completed": False}.get(status),
        "group": getattr(sample, "group_index", None),
    }
