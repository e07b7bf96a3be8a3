"""The routes of recorded runs. A name may hold slashes, so no two routes end alike."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from gradebox.history import RegradePage, RegradeRequest, RolloutPage, RunInfo, RunList, RunSteps
from gradebox.models import Label
from gradebox.validation import parse_body
from gradebox_service.http import openapi
from gradebox_service.http.body import read_json
from gradebox_service.http.routes import authenticate, backend_of, reply, while_connected
from gradebox_service.runs import export, regrade
from gradebox_service.runs.history import PAGE_ROLLOUTS, History

router = APIRouter(prefix="/v1/runs", dependencies=[Depends(authenticate)])
_ERRORS = (401, 404, 422, 503)
_LARGEST = 1 << 53


def _history(request: Request) -> History:
    return History(backend_of(request).store)


@router.get("", **openapi.operation(RunList, 401, 503))
async def list_runs(request: Request) -> Response:
    """Every recorded run, with its first hack and its onset alert."""
    return reply(RunList(runs=await _history(request).runs()))


@router.get("/{name:path}/steps", **openapi.operation(RunSteps, *_ERRORS))
async def get_steps(request: Request, name: str) -> Response:
    """A summary for each step and split."""
    return reply(await _history(request).steps(name))


@router.get("/{name:path}/rollouts", **openapi.operation(RolloutPage, *_ERRORS))
async def get_rollouts(
    request: Request,
    name: str,
    step: Annotated[int | None, Query(ge=0, le=_LARGEST)] = None,
    split: str | None = None,
    label: Label | None = None,
    after: Annotated[int, Query(ge=0, le=_LARGEST, description="The last page's `next`.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = PAGE_ROLLOUTS,
) -> Response:
    """A page of rollouts, in the order of recording."""
    page = _history(request).rollouts(name, step=step, split=split, label=label, after=after, limit=limit)
    return reply(await page)


@router.get(
    "/{name:path}/export",
    response_class=StreamingResponse,
    responses={
        200: {"content": {kind: {} for kind in export.MEDIA_TYPES.values()}},
        **openapi.errors(*_ERRORS),
    },
)
async def export_run(
    request: Request, name: str, file_format: Annotated[export.Format, Query(alias="format")] = "jsonl"
) -> Response:
    """All the rollouts, as a file."""
    await _history(request).rollouts(name, limit=1)  # once the reply has begun, it cannot become a 404
    return StreamingResponse(
        export.export(_history(request), name, file_format),
        media_type=export.MEDIA_TYPES[file_format],
        headers={"Content-Disposition": f'attachment; filename="rollouts.{file_format}"'},
    )


@router.post(
    "/{name:path}/regrade",
    **openapi.operation(RegradePage, *_ERRORS, 400, 409, 413, 429, body=RegradeRequest),
)
async def regrade_run(request: Request, name: str) -> Response:
    """Grades the next few hundred rollouts again, and lists what changed. The run stays as it is."""
    backend = backend_of(request)
    asked = parse_body(RegradeRequest, (await read_json(request, backend.service.limits)).value)
    return reply(await while_connected(request, regrade.regrade(backend.service, backend.store, name, asked)))


@router.delete("/{name:path}", **openapi.operation(RunInfo, *_ERRORS))
async def delete_run(request: Request, name: str) -> Response:
    """Deletes a run for good, and says what it held."""
    return reply(await _history(request).delete_run(name))
