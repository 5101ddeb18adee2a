"""Putting work in the durable queues. An id is taken only once, so all of it can safely be repeated."""

from collections import Counter
from contextvars import Context
from datetime import datetime
from typing import Any

from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from sqlalchemy import Engine

from bot.github.events import EVENT, Event, PullEvent, Refresh

APPLICATION = "kernelgate"
VERSION = "1"  # DBOS runs only the work of its own version, so this stays the same from release to release
EVENTS, MEASUREMENTS, AUDITS = QUEUES = "events", "measurements", "audits"
_UNFINISHED = {"ENQUEUED": "waiting", "DELAYED": "delayed", "PENDING": "running"}


class Queues:
    """Each call runs in an empty context. In a workflow's, DBOS would record it as a step and replay its answer."""

    def __init__(self, engine: Engine) -> None:
        serializer = DBOSPortableJSONSerializer()
        self._client = DBOSClient(system_database_engine=engine, serializer=serializer, application_name=APPLICATION)

    def submit(self, event: Event, cause: str, attempt: int = 0, delay: float = 0) -> None:
        """`cause` names the delivery, or whatever else, that led to it. A pull request's events run one at a time."""
        options: EnqueueOptions = {
            "workflow_name": "event",
            "queue_name": EVENTS,
            "workflow_id": f"{_prefix(event)}{cause}/{attempt}",
            "queue_partition_key": _partition(event),
            # A command is judged by the heads seen before it, and an old SQLite orders only to the second.
            "priority": 1 if isinstance(event, Refresh) else 2,
        }
        self.enqueue(options, delay, EVENT.dump_python(event, mode="json"), cause, attempt)

    def enqueue(self, options: EnqueueOptions, delay: float, *arguments: object) -> None:
        if delay:
            options = {**options, "delay_seconds": delay}
        Context().run(lambda: self._client.enqueue({**options, "app_version": VERSION}, *arguments))

    def waiting(self, refresh: Refresh) -> list[str]:
        """The ids of the refreshes of the same pull request that are yet to start."""
        return [
            row.workflow_id for row in self._list(workflow_id_prefix=_prefix(refresh), status="ENQUEUED", limit=500)
        ]

    def has_refresh(self, refresh: Refresh) -> bool:
        """Whether one of the same pull request is yet to end."""
        return bool(self._list(workflow_id_prefix=_prefix(refresh), status=list(_UNFINISHED), limit=1))

    def taken_by(self, process: str) -> set[str]:
        return {row.workflow_id for row in self._list(executor_id=process, status="PENDING")}

    def put_back(self, ids: list[str]) -> None:
        Context().run(self._client.resume_workflows, ids)

    def drop(self, ids: list[str]) -> None:
        if ids:
            Context().run(self._client.cancel_workflows, ids)

    def sizes(self) -> dict[tuple[str, str], int]:
        rows = self._list(status=list(_UNFINISHED))
        counts = Counter((row.queue_name, _UNFINISHED[row.status]) for row in rows)
        return {(queue, state): counts[queue, state] for queue in QUEUES for state in _UNFINISHED.values()}

    def forget_finished(self, before: datetime) -> None:
        while rows := self._list(completed_before=before.isoformat(), limit=500):
            Context().run(self._client.delete_workflows, [row.workflow_id for row in rows])

    def _list(self, **filters: Any) -> list[WorkflowStatus]:
        return Context().run(self._client.list_workflows, load_input=False, load_output=False, **filters)


def _partition(event: Event) -> str:
    return f"{event.repository.id}/{event.number if isinstance(event, PullEvent) else 'other'}"


def _prefix(event: Event) -> str:
    return f"{event.kind}/{_partition(event)}/"
