"""Records graded requests, and raises the onset alert: in the log, the metrics and a webhook."""

import asyncio
import json
import logging
from collections.abc import Sequence
from functools import partial

import httpx

from gradebox.errors import StorageError
from gradebox.history import Onset
from gradebox.models import Run
from gradebox.transports import LOOPBACK_HOSTS
from gradebox_service import metrics
from gradebox_service.dispatch import Task
from gradebox_service.runs import onset, recording
from gradebox_service.runs.recording import Graded, Receipt
from gradebox_service.store import Store

WEBHOOK_SECONDS = 10.0
MAX_WEBHOOK_DELAY_SECONDS = 300.0
log = logging.getLogger("gradebox")


class Recorder:
    def __init__(self, store: Store, onset_share: float = onset.DEFAULT_SHARE, webhook: str | None = None):
        self._store = store
        self._onset_share = onset_share
        self._webhook = webhook
        self._undelivered = asyncio.Event()

    async def recorded(self, receipt: Receipt) -> Graded | None:
        return await self._store.inspect(partial(recording.recorded, receipt=receipt))

    async def record(
        self, run: Run, tasks: Sequence[Task], graded: Graded, receipt: Receipt | None
    ) -> Graded:
        """On disk when this returns. A caller that leaves meanwhile cannot make the alert go missing."""

        async def write() -> Graded:
            kept, found = await self._store.change(
                lambda database: recording.record(database, run, tasks, graded, receipt, self._onset_share)
            )
            if found:
                self._alert(run.name, found)
            return kept

        return await asyncio.shield(write())

    def _alert(self, name: str, found: Onset) -> None:
        metrics.ONSETS.inc()
        fields = _event(name, found)
        log.warning("%s", fields.pop("text"), extra={"fields": fields})
        self._undelivered.set()

    async def onset_steps(self) -> dict[str, int]:
        rows = await self._store.read("SELECT name, onset FROM runs WHERE name NOT NULL AND onset NOT NULL")
        return {name: json.loads(found)["step"] for name, found in rows}

    async def deliver_alerts(self) -> None:
        """Runs until cancelled. An alert is sent until it is accepted, through restarts too."""
        delay = 1.0
        while self._webhook:
            self._undelivered.clear()
            try:
                await self._deliver(self._webhook)
            except (httpx.HTTPError, StorageError) as error:
                # httpx's message would quote the URL, which is often the webhook's secret.
                refused = isinstance(error, httpx.HTTPStatusError) and error.response.status_code
                log.warning("The webhook failed (%s); trying again", refused or type(error).__name__)
                await asyncio.sleep(delay)
                delay = min(2 * delay, MAX_WEBHOOK_DELAY_SECONDS)
            else:
                delay = 1.0
                await self._undelivered.wait()

    async def _deliver(self, url: str) -> None:
        query = "SELECT id, name, onset FROM runs WHERE name NOT NULL AND onset NOT NULL AND NOT announced"
        for run_id, name, found in await self._store.read(query):
            direct = httpx.URL(url).host in LOOPBACK_HOSTS
            async with httpx.AsyncClient(timeout=WEBHOOK_SECONDS, trust_env=not direct) as http:
                (await http.post(url, json=_event(name, Onset(**json.loads(found))))).raise_for_status()
            await self._store.write(("UPDATE runs SET announced = 1 WHERE id = ?", [(run_id,)]))


def _event(name: str, found: Onset) -> dict[str, object]:
    """`text` is what chat services show."""
    text = f"Hack onset in run {name!r}: {onset.describe(found)}"
    return {"event": "hack_onset", "run": name, **found.model_dump(), "text": text}
