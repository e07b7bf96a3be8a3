"""The HTTP routes."""

import asyncio
import secrets
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

import prometheus_client
from fastapi import APIRouter, Depends, Header, Path, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from gradebox.errors import AuthenticationError, UnavailableError
from gradebox.models import (
    Batch,
    GradeRequest,
    GradeResult,
    Health,
    Problem,
    ProblemList,
    ProblemUpload,
    to_utf8_json,
)
from gradebox.validation import parse_body
from gradebox_service import metrics
from gradebox_service.batches import Batches
from gradebox_service.catalog import Catalog
from gradebox_service.http import openapi
from gradebox_service.http.body import read_json
from gradebox_service.http.idempotency import Attempts
from gradebox_service.runs.recording import Receipt
from gradebox_service.service import Service
from gradebox_service.store import Store

_Result = TypeVar("_Result")


@dataclass
class Backend:
    service: Service
    catalog: Catalog
    batches: Batches
    store: Store
    token: str | None
    attempts: Attempts = field(default_factory=Attempts)


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def authenticate(request: Request, bearer: Bearer) -> None:
    check_token(request, bearer.credentials if bearer else None)


def check_token(request: Request, given: str | None) -> None:
    token = backend_of(request).token
    if token and not (given and secrets.compare_digest(given.encode(), token.encode())):
        raise AuthenticationError("send the service's token as `Authorization: Bearer <token>`")


public = APIRouter()
guarded = APIRouter(dependencies=[Depends(authenticate)])
_Key = Annotated[
    str | None, Header(alias="Idempotency-Key", description="The same for every try of a request.")
]
_BODY_ERRORS = (400, 401, 409, 413, 422, 503)


@guarded.post("/v1/grade", **openapi.operation(GradeResult, *_BODY_ERRORS, 429, body=GradeRequest))
async def grade(request: Request, key: _Key = None) -> Response:
    """Grades a batch. The reply has a grade for every item or for none. With `run`, it is recorded first."""
    backend = backend_of(request)
    if key not in backend.attempts:
        backend.service.require_room(1)
    body = await read_json(request, backend.service.limits)
    parsed = parse_body(GradeRequest, body.value)

    async def work() -> bytes:
        return to_utf8_json(await backend.service.grade(parsed, Receipt(key, body.digest) if key else None))

    attempt = backend.attempts.once(key, body.digest, work, keep=not parsed.run) if key else work()
    return reply(await while_connected(request, attempt))


@guarded.post("/v1/batches", **openapi.operation(Batch, *_BODY_ERRORS, 429, body=GradeRequest, status=202))
async def submit_batch(request: Request, key: _Key = None) -> Response:
    """Keeps a batch and grades it in the background, through restarts and outages."""
    backend = backend_of(request)
    if not (key and await backend.batches.knows(key)):
        backend.service.require_room(1)
    body = await read_json(request, backend.service.limits)
    batch = await backend.batches.submit(parse_body(GradeRequest, body.value), key, body.digest)
    return reply(batch, 202, {"Location": f"/v1/batches/{batch.id}"})


@guarded.get("/v1/batches/{id}", **openapi.operation(Batch, 401, 404, 422, 503))
async def get_batch(request: Request, batch_id: Annotated[str, Path(alias="id")]) -> Response:
    """A batch's progress, and its result once it is done."""
    return reply(await backend_of(request).batches.get(batch_id))


@guarded.post("/v1/problems", **openapi.operation(ProblemList, *_BODY_ERRORS, body=ProblemUpload))
async def upload_problems(request: Request) -> Response:
    """Keeps all the problems, if each can be graded, or none."""
    backend = backend_of(request)
    body = await read_json(request, backend.service.limits)
    return reply(ProblemList(problems=await backend.catalog.upload(parse_body(ProblemUpload, body.value))))


@guarded.get("/v1/problems", **openapi.operation(ProblemList, 401))
async def list_problems(request: Request) -> Response:
    """The problems that an item can name."""
    catalog = backend_of(request).catalog
    return reply(ProblemList(problems=[catalog.describe(key) for key in catalog.problems]))


@guarded.get("/v1/problems/{id:path}", **openapi.operation(Problem, 401, 404, 422))
async def get_problem(request: Request, problem_id: Annotated[str, Path(alias="id")]) -> Response:
    """One problem, hidden tests included."""
    return reply(backend_of(request).catalog.get(problem_id))


@guarded.get("/metrics", response_class=PlainTextResponse, responses=openapi.errors(401))
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    service = backend_of(request).service
    slots = 0
    with suppress(UnavailableError):
        slots = (await service.health()).slots
    with suppress(UnavailableError):
        onsets = await service.recorder.onset_steps()
        metrics.ONSET_STEP.clear()
        for name, step in onsets.items():
            metrics.ONSET_STEP.labels(name).set(step)
    metrics.SLOTS.set(slots)
    metrics.QUEUE_DEPTH.set(service.depth)
    return PlainTextResponse(prometheus_client.generate_latest(), media_type="text/plain; version=0.0.4")


@public.get("/healthz", **openapi.operation(Health, 503))
async def health(request: Request) -> Response:
    """Answers 200 when a grade would succeed. The error's code says what is missing."""
    return reply(await backend_of(request).service.health())


def reply(content: BaseModel | bytes, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    body = content if isinstance(content, bytes) else to_utf8_json(content)
    return Response(body, status, headers, media_type="application/json")


async def while_connected(request: Request, work: Awaitable[_Result]) -> _Result:
    """A client that gave up and retried should not wait behind its own first attempt."""
    working = asyncio.ensure_future(work)
    leaving = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
