"""Runs one task in a child process, and holds it to its limits."""

import errno
import json
import os
import select
import shutil
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NoReturn

from runners.agent import descendants, files, link, memory
from runners.agent.errors import Fault, Refused
from runners.agent.process import LOG_BYTES
from runners.agent.settings import MIB
from runners.agent.tasks import TaskFunction
from runners.agent.workspace import Bench, Workspace

GRACE = 15
"""Seconds past its timeout in which a task may still report by itself."""
_POLL = 0.5
_SHORTEST_POLL = 0.05
_FASTEST_GROWTH = 8192 * MIB  # a second; memory is counted again before it could pass its limit at this rate
_LEAST_FREE = 16 * MIB
_RECOUNT = 30
_WIND_UP = 15
_RUNNER_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ENOMEM, errno.EMFILE, errno.EAGAIN)

Outcome = dict[str, Any]
"""`raw`, which is what the task returned, or else `problem`, `message` and `log`."""


def run(function: TaskFunction, task: dict[str, Any], bench: Bench, connection: link.Link) -> Outcome:
    started = time.monotonic()
    report = bench.folder / "outcome.json"
    bench.folder.mkdir()
    disk, ram = _Disk(bench), _Memory(bench)
    alive, held = os.pipe()  # becomes readable when the child ends
    if not (child := os.fork()):
        _work(lambda: report.write_text(_attempt(function, task, bench)))
    os.close(held)
    try:
        outcome = None
        while not outcome and not connection.wait(ram.safe_for, [alive]):
            pids, seconds = descendants.below(os.getpid()), time.monotonic() - started
            outcome = ram.excess(pids) or _excess(bench, pids, seconds, task["description"]["timeout"]) or disk.excess()
        # A failure that a full disk may have caused must not be blamed on the code.
        outcome = outcome or disk.excess() or _read(report)
    finally:
        if bench.sandbox.name == "wrapper":
            _let_wind_up(child, alive)
        descendants.end_all()
        os.close(alive)
        files.delete(bench.folder)
    return {**outcome, "seconds": time.monotonic() - started}


def _work(work: Callable[[], object]) -> NoReturn:
    try:
        descendants.die_with_parent()
        memory.volunteer()
        work()
    finally:
        os._exit(0)


def _let_wind_up(child: int, alive: int) -> None:
    """A container engine's processes are not our descendants; the child knows how to stop them."""
    os.kill(child, signal.SIGTERM)
    select.select([alive], [], [], _WIND_UP)


def _attempt(function: TaskFunction, task: dict[str, Any], bench: Bench) -> str:
    try:
        with closing(Workspace(bench, task["harness"], task["description"]["timeout"])) as workspace:
            return json.dumps({"raw": function(task["description"], workspace)})
    except Refused as error:
        return json.dumps(_problem("build-failed", f"its files were refused: {error}"))
    except Exception as error:
        if isinstance(error, Fault) or (isinstance(error, OSError) and error.errno in _RUNNER_ERRORS):
            return json.dumps({"fault": str(error)})
        return json.dumps(_problem("crash", f"the measurement broke down: {error!r}", traceback.format_exc()))


def _read(report: Path) -> Outcome:
    if not report.exists() or not (size := report.stat().st_size):
        raise Fault("the task's own process was killed; check the runner's memory and disk")
    if size > link.MAX_EVENT // 2:
        return _problem("bad-output", f"its result is larger than {link.MAX_EVENT // 2 // MIB} MiB")
    outcome: Outcome = json.loads(report.read_bytes())
    if "fault" in outcome:
        raise Fault(outcome["fault"])
    return outcome


def _problem(kind: str, message: str, log: str = "") -> Outcome:
    return {"problem": kind, "message": message[:1000], "log": log[-LOG_BYTES:]}


def _excess(bench: Bench, pids: list[int], seconds: float, timeout: float) -> Outcome | None:
    if seconds > timeout + GRACE:
        return _problem("timeout", f"it did not finish in {timeout:g} s; raise its `timeout` if it needs longer")
    if len(pids) > bench.limits.processes:
        return _problem("crash", f"it had more than {bench.limits.processes} processes; see `limits.processes`")
    return None


class _Memory:
    def __init__(self, bench: Bench) -> None:
        self._limit = memory.limit(bench.limits)
        self._own_tmpfs = bench.sandbox.name == "bubblewrap"
        self.safe_for = _SHORTEST_POLL
        """The seconds until the next count."""

    def excess(self, pids: list[int]) -> Outcome | None:
        if self._limit is None:
            self.safe_for = _POLL
            return None
        room = self._limit - memory.held(pids, self._limit, own_tmpfs=self._own_tmpfs)
        self.safe_for = min(_POLL, max(_SHORTEST_POLL, room / _FASTEST_GROWTH))
        message = f"it took more than {self._limit // MIB} MiB of memory; see `limits.memory_mb`"
        return _problem("out-of-memory", message) if room < 0 else None


class _Disk:
    """Counting a folder would disturb the timings, so that is done only when the free space suggests it, or seldom."""

    def __init__(self, bench: Bench) -> None:
        self._folder = bench.folder
        self._limit = bench.limits.disk_mb * MIB
        self._counted = time.monotonic()
        self._suspicious_below = self._free() - self._limit
        self.excess()

    def excess(self) -> Outcome | None:
        free = self._free()
        if free < self._suspicious_below or time.monotonic() - self._counted > _RECOUNT:
            if (room := self._limit - files.size(self._folder)) <= 0:
                return _problem("crash", f"it wrote more than {self._limit // MIB} MiB; see `limits.disk_mb`")
            self._counted, self._suspicious_below = time.monotonic(), free - room
        if free < _LEAST_FREE:
            raise Fault(f"the disk that holds {self._folder.parent} is full; free some space, or set `folder`")
        return None

    def _free(self) -> int:
        return shutil.disk_usage(self._folder).free
