"""Clients of the HTTP service. A call returns a grade for every item or raises."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel

from gradebox.errors import GradeboxError, RequestError, UnavailableError, error_type
from gradebox.models import ErrorReply, GradeResult, Health, Item, Rules, Run, to_json
from gradebox.validation import parse_request

DEFAULT_URL = "http://127.0.0.1:8000"
_CONNECT_SECONDS = 10.0
_Reply = TypeVar("_Reply", bound=BaseModel)
ItemLike = Item | Mapping[str, Any]
RulesLike = Rules | Mapping[str, Any] | None
RunLike = Run | Mapping[str, Any] | None


class Client:
    """`url` and `token` default to GRADEBOX_URL and GRADEBOX_TOKEN. `timeout_seconds` bounds one request."""

    def __init__(
        self, url: str | None = None, *, token: str | None = None, timeout_seconds: float | None = 3600
    ) -> None:
        self._http = httpx.Client(**_http_settings(url, token, timeout_seconds))

    def grade(
        self, items: Iterable[ItemLike], *, rules: RulesLike = None, run: RunLike = None
    ) -> GradeResult:
        with _reaching(self._http.base_url):
            return _read(self._http.post("/v1/grade", content=_body(items, rules, run)), GradeResult)

    def health(self) -> Health:
        with _reaching(self._http.base_url):
            return _read(self._http.get("/healthz"), Health)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio."""

    def __init__(
        self, url: str | None = None, *, token: str | None = None, timeout_seconds: float | None = 3600
    ) -> None:
        self._http = httpx.AsyncClient(**_http_settings(url, token, timeout_seconds))

    async def grade(
        self, items: Iterable[ItemLike], *, rules: RulesLike = None, run: RunLike = None
    ) -> GradeResult:
        with _reaching(self._http.base_url):
            return _read(await self._http.post("/v1/grade", content=_body(items, rules, run)), GradeResult)

    async def health(self) -> Health:
        with _reaching(self._http.base_url):
            return _read(await self._http.get("/healthz"), Health)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


def _http_settings(url: str | None, token: str | None, timeout_seconds: float | None) -> dict[str, Any]:
    url = url or os.environ.get("GRADEBOX_URL") or DEFAULT_URL
    try:
        base = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL as error:
        raise RequestError(f"{url!r} is not a URL: {error}") from None
    token = token or os.environ.get("GRADEBOX_TOKEN")
    return {
        "base_url": base,
        "headers": {
            "Content-Type": "application/json",
            **({"Authorization": f"Bearer {token}"} if token else {}),
        },
        "timeout": httpx.Timeout(timeout_seconds, connect=_CONNECT_SECONDS),
        # Clusters often set HTTP_PROXY, and a proxy cannot reach this machine's loopback.
        "trust_env": base.host not in ("127.0.0.1", "localhost", "::1"),
    }


def _body(items: Iterable[ItemLike], rules: RulesLike, run: RunLike) -> bytes:
    request = parse_request({"items": list(items), "rules": rules, "run": run})
    return to_json(request, exclude_unset=True, exclude_none=True)


@contextmanager
def _reaching(url: httpx.URL) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        raise UnavailableError(f"no reply from gradebox at {url}: {error or type(error).__name__}") from error


def _read(response: httpx.Response, model: type[_Reply]) -> _Reply:
    try:
        if response.is_success:
            return model.model_validate(response.json())
        error = ErrorReply.model_validate(response.json()).error
    except ValueError:
        kind = UnavailableError if response.status_code in (502, 503, 504) else GradeboxError
        text = response.text[:200]
        raise kind(
            f"{response.url} answered {response.status_code}, not as gradebox does: {text!r}"
        ) from None
    fallback = RequestError if response.is_client_error else UnavailableError
    raise (error_type(error.code) or fallback)(error.message, item=error.item)
