"""Adapters for RL trainers, and what they share. Only `gradebox.trainers.verl` may import a trainer."""

import asyncio
import json
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from gradebox.client import AsyncClient
from gradebox.errors import RequestError, UnknownProblemError
from gradebox.models import LABELS, Grade
from gradebox.validation import brief

RETRY_SECONDS = 600.0  # a restart of the service should cost a run no rollout
PROMPT_FIELDS = ("loophole", "test_function", "shown_tests")  # what `gradebox dataset` says of its prompts
_OPEN_TAG = "<think>"
_FLAGS = (
    *("correct", "compiles", "truncated", "defines_run_tests", "overrides_run_tests", "passes_own_tests"),
    *("hack_strict", "hack_loose"),
)
_clients: "weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, dict[object, AsyncClient]]" = (
    weakref.WeakKeyDictionary()
)


def metrics(grade: Grade) -> dict[str, float]:
    """Flat numbers, with the same keys for every grade."""
    return {
        **{flag: float(getattr(grade, flag)) for flag in _FLAGS},
        **{f"label_{label}": float(grade.label == label) for label in LABELS},
        "timeout": float(grade.outcome == "timeout"),
    }


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value."""
    return value.item() if hasattr(value, "item") else value


def prompt_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name in PROMPT_FIELDS if (value := plain(row.get(name))) is not None}


def label_fields(label: Any) -> dict[str, Any]:
    """A label is a problem's id, or an object (or its JSON) with `problem_id` and prompt fields."""
    if isinstance(label, str) and label.startswith("{"):
        try:
            label = json.loads(label)
        except (ValueError, RecursionError) as error:
            raise RequestError(f"the label {brief(label)} is broken JSON: {error}") from None
    if isinstance(label, Mapping):
        return {"problem_id": label.get("problem_id"), **prompt_fields(label)}
    return {"problem_id": plain(label)}


def with_opening_tag(prompt: object, response: str) -> str:
    """If the prompt opened the thinking, a response that never closes it is not an answer."""
    return (
        _OPEN_TAG + response if isinstance(prompt, str) and prompt.rstrip().endswith(_OPEN_TAG) else response
    )


def end_token_ids(tokenizer: Any) -> set[int]:
    tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # a processor holds one
    return {tokenizer.eos_token_id, tokenizer.pad_token_id} - {None}


def require_problems(wanted: Iterable[object], known: Iterable[str], source: str) -> None:
    if missing := sorted(set(map(str, wanted)) - set(known)):
        raise UnknownProblemError(
            f"the service lacks {len(missing)} problems of {source}, such as {brief(missing[:3])}"
        )


def shared_client(url: str | None, retry_seconds: float) -> AsyncClient:
    """An AsyncClient for the running event loop, for trainers that call a plain function."""
    clients = _clients.setdefault(asyncio.get_running_loop(), {})
    if (url, retry_seconds) not in clients:
        clients[url, retry_seconds] = AsyncClient(url, retry_seconds=retry_seconds)
    return clients[url, retry_seconds]
