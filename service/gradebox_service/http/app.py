"""The HTTP routes."""

import asyncio
import json
import logging
import secrets
from collections.abc import Awaitable, Mapping
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gradebox import __version__
from gradebox.errors import AuthenticationError, BrokenJSONError, GradeboxError, UnavailableError
from gradebox.models import ErrorBody, ErrorReply, GradeRequest, GradeResult, Health, to_json
from gradebox.validation import parse_request
from gradebox_service import openapi
from gradebox_service.service import Service

RETRY_AFTER_SECONDS = 2
log = logging.getLogger("gradebox")
_Result = TypeVar("_Result")


async def _authenticate(
    request: Request,
    given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> None:
    token: str | None = request.app.state.token
    if token and not (given and secrets.compare_digest(given.credentials.encode(), token.encode())):
        raise AuthenticationError("send the service's token as `Authorization: Bearer <token>`")


public = APIRouter()
api = APIRouter(prefix="/v1", dependencies=[Depends(_authenticate)])


@api.post(
    "/grade",
    operation_id="grade",
    response_model=GradeResult,
    responses=openapi.replies(GradeResult, 400, 401, 422, 503),
    openapi_extra=openapi.body(GradeRequest),
)
async def grade(request: Request) -> Response:
    """Grades a batch. The reply has a grade for every item or for none."""
    service: Service = request.app.state.service
    parsed = parse_request(_parse_json(await request.body()))
    return _reply(await _while_connected(request, service.grade(parsed)))


@public.get("/healthz", operation_id="health", response_model=Health, responses=openapi.replies(Health, 503))
async def healthz(request: Request) -> Response:
    """Answers 200 when a grade would succeed."""
    service: Service = request.app.state.service
    return _reply(await service.health())


def create_app(service: Service | None, token: str | None = None) -> FastAPI:
    """Without a service the app can only describe itself."""
    app = openapi.App(
        title="gradebox",
        version=__version__,
        summary="Sandboxed code grading for RL trainers, with reward-hack labels.",
        redoc_url=None,
    )
    app.state.service = service
    app.state.token = token
    app.include_router(api)
    app.include_router(public)
    for kind in (GradeboxError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _error_reply)
    return app


def _parse_json(body: bytes) -> Any:
    # Not pydantic's parser, which refuses a lone surrogate: that is a response to grade, not a bad request.
    try:
        return json.loads(body)
    except RecursionError:
        raise BrokenJSONError("the body's JSON is nested too deeply") from None
    except ValueError as error:
        raise BrokenJSONError(f"the body is not valid JSON: {error}") from None


async def _while_connected(request: Request, work: Awaitable[_Result]) -> _Result:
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


def _reply(model: BaseModel, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(model), status, headers, media_type="application/json")


async def _error_reply(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        body = ErrorBody(code="no_such_route", message=f"{request.method} {request.url.path}: {error.detail}")
        return _reply(ErrorReply(error=body), error.status_code, error.headers)
    if not isinstance(error, GradeboxError):
        error = GradeboxError(
            f"gradebox failed with {type(error).__name__}; the service's log has the details"
        )
    headers = {}
    if isinstance(error, UnavailableError):
        log.error("%s %s failed: %s", request.method, request.url.path, error)
        headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    elif isinstance(error, AuthenticationError):
        headers["WWW-Authenticate"] = "Bearer"
    message = error.message.encode("utf-8", "backslashreplace").decode()
    return _reply(
        ErrorReply(error=ErrorBody(code=error.code, message=message, item=error.item)), error.status, headers
    )
