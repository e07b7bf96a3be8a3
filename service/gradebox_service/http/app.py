"""The FastAPI app, and the one shape that all its errors take."""

import logging

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gradebox import __version__
from gradebox.errors import AuthenticationError, GradeboxError, NotFoundError, RequestError, UnavailableError
from gradebox.models import ErrorReply
from gradebox.validation import explain
from gradebox_service import metrics
from gradebox_service.http import dashboard, openapi, remote_rewards, routes, run_routes
from gradebox_service.service import error_body

RETRY_AFTER_SECONDS = 2
log = logging.getLogger("gradebox")


def create_app(backend: routes.Backend | None) -> FastAPI:
    """Without a backend the app can only describe itself."""
    app = openapi.App(
        title="gradebox",
        version=__version__,
        summary="Sandboxed code grading for RL trainers, with reward-hack labels.",
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend = backend
    app.include_router(routes.guarded)
    app.include_router(remote_rewards.router)
    app.include_router(run_routes.router)
    app.include_router(routes.public)
    app.include_router(dashboard.router)
    for kind in (GradeboxError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _error_reply)
    return app


async def _error_reply(request: Request, raised: Exception) -> Response:
    route = f"{request.method} {request.url.path}"
    headers: dict[str, str] = {}
    if isinstance(raised, GradeboxError):
        error = raised
    elif isinstance(raised, RequestValidationError):
        error = RequestError(f"bad query: {explain(raised.errors(), skip=1)}")
    elif isinstance(raised, HTTPException):
        error = (NotFoundError if raised.status_code == 404 else RequestError)(f"{route}: {raised.detail}")
        error.status = raised.status_code
        headers.update(raised.headers or {})
    elif isinstance(raised, ClientDisconnect):
        error = RequestError("the client left before the reply")
    else:
        error = GradeboxError(
            f"gradebox failed with {type(raised).__name__}; the service's log has the details"
        )
    if isinstance(error, UnavailableError):
        headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    elif isinstance(error, AuthenticationError):
        headers["WWW-Authenticate"] = "Bearer"
    body = error_body(error)
    if request.url.path != "/healthz":
        metrics.ERRORS.labels(error.code).inc()
        fields = {"status": error.status, "code": error.code}
        log.warning("%r answered %d: %s", route, error.status, body.message, extra={"fields": fields})
    return routes.reply(ErrorReply(error=body), error.status, headers)
