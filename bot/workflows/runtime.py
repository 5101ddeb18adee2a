"""Starting and stopping the queues in a process."""

import fcntl
import logging
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from dbos import DBOS, DBOSPortableJSONSerializer

from bot.settings import Credentials, ServerSettings
from bot.store.database import open_database, sessions
from bot.store.heartbeats import Heartbeats
from bot.workflows import audit, dispatch, measure, queues, recovery, takeover
from bot.workflows.services import Services
from rules.errors import InputError

log = logging.getLogger(__name__)
_GRACE_SECONDS = 8


@contextmanager
def running(settings: ServerSettings, credentials: Credentials, role: str, address: str = "") -> Iterator[Services]:
    """Work that this process left unfinished when it last stopped starts again at once."""
    try:
        settings.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("processes", "mirrors"):
            (settings.folder / name).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write in {settings.folder}: {error.strerror}; check KERNELGATE_DATA_DIR") from None
    engine = open_database(settings.database_url)
    with (
        _identity(settings.folder / "processes", role) as identity,
        takeover.watching(Heartbeats(sessions(engine)), identity, settings.takeover_seconds),
    ):
        DBOS(
            config={
                "name": queues.APPLICATION,
                "application_version": queues.VERSION,
                "executor_id": identity,
                "system_database_url": engine.url.render_as_string(hide_password=False),
                "system_database_engine": engine,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "WARNING",
            }
        )
        services = Services.current = Services(settings, credentials, engine, identity, address)
        try:
            DBOS.launch()
            dispatch.register_queue(settings)
            measure.register_queue()
            audit.register_queue()
            threading.Thread(target=recovery.requeue_stranded, args=(services,), name="recovery", daemon=True).start()
            yield services
        finally:
            services.stopping.set()
            DBOS.destroy(workflow_completion_timeout_sec=_GRACE_SECONDS)
            engine.dispose()
            log.info("stopped")


@contextmanager
def _identity(folder: Path, role: str) -> Iterator[str]:
    """A name that no running process has, and that the next one to start here inherits with the unfinished work."""
    for slot in count():
        with (folder / f"{role}-{slot}").open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not file.tell():
                print(f"{role}-{socket.gethostname()}-{uuid.uuid4().hex[:8]}", file=file, flush=True)
            file.seek(0)
            yield file.read().strip()
            return
