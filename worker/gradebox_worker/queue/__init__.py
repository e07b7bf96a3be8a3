"""What the API and the workers agree on in Redis.

The API keeps every unfinished item itself and puts only a short window of them on an RQ queue, one job
a program. A slot takes a job, pushes the reply to that API's list, and says every second which job it has.
A job that is neither queued nor with a live slot is queued again, and the first reply counts. So Redis
holds nothing that cannot be made again, and every key expires.

RQ's own worker classes are not used: they send no heartbeat during a job or fork for each, they keep
keys without expiry, and they import and call whatever a job names. A slot reads RQ's keys itself, so
that one round trip delivers a reply and fetches the next job.
"""

import hashlib
import json
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from gradebox import __version__
from gradebox.errors import GradeboxError, SandboxError

BEAT_SECONDS = 1.0
DEAD_AFTER_SECONDS = 4.0
SOCKET_SECONDS = 5.0
JOB_TTL_SECONDS = 3600
PROBLEM_TTL_SECONDS = 7 * 24 * 3600

# The version is in every name, so that a batch is never graded by two versions.
_PREFIX = f"gradebox:{__version__}"
SLOTS_KEY = f"{_PREFIX}:slots"
QUEUE_NAME = f"gradebox-{__version__}"
QUEUE_KEY, JOB_KEY_PREFIX = f"rq:queue:{QUEUE_NAME}", "rq:job:"  # as RQ names them
JOB_FUNCTION = "gradebox.answer"  # RQ wants a name; nothing looks it up


class ProblemMissingError(SandboxError):
    """Redis lost the problem, so the API should send it again."""

    code = "problem_missing"


class Beat(NamedTuple):
    at: float  # by Redis's clock
    job: str | None
    python: str
    isolation: list[str]


class Reply(NamedTuple):
    job: str
    code: str  # "ok", or an error's code
    payload: str

    def to_bytes(self) -> bytes:
        return json.dumps(self).encode()


def problem_key(digest: str) -> str:
    return f"{_PREFIX}:problem:{digest}"


def prepared_key(digest: str, runner: str) -> str:
    return f"{_PREFIX}:prepared:{runner}:{digest}"


def replies_key(api: str) -> str:
    return f"{_PREFIX}:replies:{api}"


def connect(url: str) -> Any:
    """Does not connect yet, and never retries: both sides have their own way to recover."""
    try:
        return Redis.from_url(
            url,
            socket_timeout=SOCKET_SECONDS,
            socket_connect_timeout=SOCKET_SECONDS / 2,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError as error:
        raise GradeboxError(f"bad Redis URL: {error}") from None


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def deployment_name(url: str) -> str:
    """The same for all workers of one Redis. Slow to compute, since the URL holds the password."""
    return hashlib.pbkdf2_hmac("sha256", url.encode(), b"gradebox", 100_000).hex()[:16]
