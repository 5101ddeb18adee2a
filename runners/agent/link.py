"""The agent's end of the connection.

Events go out on stdout, one marked line of JSON each. On stdin come empty lines, as heartbeats, and once the agent
has asked for it, the parcel's length on a line and then the parcel. When stdin ends or falls silent, the job is over.
"""

import json
import os
import select
import shutil
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from runners.agent.errors import Abandoned, Fault
from runners.agent.settings import MIB

MARK = b"kernelgate-event "
MAX_EVENT = 16 * MIB
HEARTBEAT = 5
_SILENCE = 120
_STDIN = 0
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def emit(event: str, **details: Any) -> None:
    # An escaped lone surrogate, as from a benchmark's JSON, would make the other end blame the runner.
    line = json.dumps({"event": event, **details}, ensure_ascii=False).encode(errors="replace")
    # The first newline parts the event from anything that a login script has printed.
    write(b"\n" + MARK + line + b"\n")


def write(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise Abandoned from None


def progress(line: str) -> None:
    emit("progress", line=line[:300])  # short enough for one atomic write


def _cancel(*_: object) -> NoReturn:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # let the clean-up finish
    raise Abandoned


@contextmanager
def reporting() -> Iterator[None]:
    """Turns whatever stops the agent into its last event."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _cancel)
    with suppress(Abandoned):
        try:
            yield
        except (Fault, OSError) as error:
            emit("fault", message=str(error))


class Link:
    def __init__(self, staged_parcel: str | None = None) -> None:
        """A job whose parcel was staged is a batch job: nobody is on its stdin, and a signal cancels it."""
        self._staged_parcel = staged_parcel
        self._heard = time.monotonic()

    def wait(self, seconds: float, also: Sequence[int] = ()) -> bool:
        """Sleep, or raise Cancelled. True as soon as one of `also` can be read."""
        listened = [] if self._staged_parcel else [_STDIN]
        ready, _, _ = select.select([*listened, *also], [], [], seconds)
        if _STDIN in ready:
            self._read(MIB)
        elif listened and time.monotonic() - self._heard > _SILENCE:
            raise Abandoned
        return any(descriptor in ready for descriptor in also)

    def receive_parcel(self, path: Path) -> None:
        if self._staged_parcel:
            shutil.copyfile(self._staged_parcel, path)
            return
        emit("send")
        line = b""
        while not line.endswith(b"\n"):
            line = (line + self._read(1)).lstrip()
        missing = int(line)
        with path.open("wb") as file:
            while missing:
                missing -= file.write(self._read(min(missing, MIB)))

    def _read(self, size: int) -> bytes:
        if not select.select([_STDIN], [], [], _SILENCE)[0] or not (data := os.read(_STDIN, size)):
            raise Abandoned
        self._heard = time.monotonic()
        return data
