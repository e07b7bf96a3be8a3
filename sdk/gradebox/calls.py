"""The HTTP calls as data, with their retry policy. The sync and the async client only send them."""

import json
import logging
import random
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel

from gradebox.errors import GradeboxError, RequestError, UnavailableError, error_type
from gradebox.history import RegradePage, RegradeRequest, RolloutPage, RunInfo, RunSteps
from gradebox.models import (
    Batch,
    ErrorBody,
    ErrorReply,
    GradeRequest,
    GradeResult,
    Item,
    Problem,
    ProblemList,
    ProblemUpload,
    Rules,
    Run,
    to_utf8_json,
)
from gradebox.validation import parse_body

FIRST_DELAY_SECONDS = 0.25
MAX_DELAY_SECONDS = 5.0
Reply = TypeVar("Reply", bound=BaseModel)
Items = Iterable[Item | Mapping[str, Any]]
Problems = Iterable[Problem | Mapping[str, Any]]
RulesLike = Rules | Mapping[str, Any] | None
RunLike = Run | Mapping[str, Any] | None
log = logging.getLogger("gradebox")


class Answer(NamedTuple):
    url: str
    status: int
    retry_after: str
    body: bytes


class NoAnswer(NamedTuple):
    url: str
    cause: Exception


@dataclass
class Call(Generic[Reply]):
    path: str
    model: type[Reply]
    body: bytes | None = None
    headers: dict[str, str] = field(default_factory=dict)
    retries: bool = True
    method: str | None = None  # by default POST with a body, else GET
    _delay: float = FIRST_DELAY_SECONDS
    _waited: float = 0.0

    @property
    def verb(self) -> str:
        return self.method or ("POST" if self.body else "GET")

    def read(self, outcome: Answer | NoAnswer, retry_seconds: float) -> Reply | float:
        """The reply, or how long to wait before sending the call again."""
        try:
            return self._parse(outcome)
        except UnavailableError as error:
            if not self.retries or self._waited >= retry_seconds:
                raise
            asked = outcome.retry_after if isinstance(outcome, Answer) else ""
            # The jitter keeps a step's 128 callers from coming back all at once.
            delay = max(
                self._delay, float(asked) if asked.isdecimal() else 0
            ) * random.SystemRandom().uniform(1, 1.5)
            delay = min(delay, retry_seconds - self._waited)
            log.warning("%s; trying again in %.1f s", error, delay)
            self._delay = min(self._delay * 2, MAX_DELAY_SECONDS)
            self._waited += delay
            return delay

    def _parse(self, outcome: Answer | NoAnswer) -> Reply:
        if isinstance(outcome, NoAnswer):
            url, cause = outcome
            raise UnavailableError(f"no reply from {url}: {str(cause) or type(cause).__name__}") from cause
        passing = outcome.status in (429, 502, 503, 504)
        try:
            if 200 <= outcome.status < 300:
                return self.model.model_validate(json.loads(outcome.body))
            error = ErrorReply.model_validate(json.loads(outcome.body)).error
        except ValueError:
            text = outcome.body[:200].decode(errors="replace")
            message = f"{outcome.url} answered {outcome.status}, not as gradebox does: {text!r}"
            raise (UnavailableError if passing else GradeboxError)(message) from None
        raise _as_error(error, UnavailableError if passing else RequestError)


def grading(
    path: str, model: type[Reply], items: Items, rules: RulesLike, run: RunLike, key: str | None
) -> Call[Reply]:
    body = _body(GradeRequest, items=list(items), rules=rules, run=run)
    return Call(path, model, body, {"Idempotency-Key": key or uuid.uuid4().hex})


def upload(problems: Problems, replace: bool) -> Call[ProblemList]:
    return Call("/v1/problems", ProblemList, _body(ProblemUpload, problems=list(problems), replace=replace))


def fetch(collection: str, name: str | int, model: type[Reply]) -> Call[Reply]:
    return Call(_path(collection, name), model)


def steps(name: str) -> Call[RunSteps]:
    return Call(f"{_path('runs', name)}/steps", RunSteps)


def rollouts(name: str, **filters: object) -> Call[RolloutPage]:
    query = urlencode({key: value for key, value in filters.items() if value is not None})
    return Call(f"{_path('runs', name)}/rollouts?{query}", RolloutPage)


def regrade(name: str, rules: RulesLike, into: str | None, after: int) -> Call[RegradePage]:
    body = _body(RegradeRequest, rules=rules, into=into, after=after)
    return Call(f"{_path('runs', name)}/regrade", RegradePage, body)


def delete_run(name: str) -> Call[RunInfo]:
    return Call(_path("runs", name), RunInfo, method="DELETE")


def _path(collection: str, name: str | int) -> str:
    return f"/v1/{collection}/{quote(str(name), safe='', errors='surrogatepass').replace('.', '%2E')}"


def result_of(batch: Batch) -> GradeResult | None:
    if batch.status == "failed" and batch.error:
        raise _as_error(batch.error, GradeboxError)
    return batch.result


def _body(model: type[BaseModel], **fields: object) -> bytes:
    return to_utf8_json(parse_body(model, fields), exclude_unset=True, exclude_none=True)


def _as_error(error: ErrorBody, fallback: type[GradeboxError]) -> GradeboxError:
    return (error_type(error.code) or fallback)(error.message, item=error.item)
