"""This end of the connection to an agent. runners/agent/link.py is the other, and describes what passes."""

import json
import os
import queue
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import IO, Any

from runners.agent import link, start, visibility
from runners.agent.settings import MIB
from runners.backends import bundle, events
from runners.backends.backend import BACKENDS
from runners.backends.settings import RunnerSettings
from runners.errors import RunnerError

# Neither the agent nor a scheduler that copies its environment gets a token, a key or a database's address.
_PASSED_ON = (
    *visibility.INHERITED,
    *("HOME", "USER", "LOGNAME", "TMPDIR", "SSH_AUTH_SOCK", "KRB5CCNAME", "SLURM_CONF", "SLURM_CONF_SERVER"),
    *("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
)
_MAX_OUTPUT = 16 * link.MAX_EVENT
_CLEAN_UP = 60  # seconds for the agent to end its processes once it is cut off


class Connection:
    def __init__(self, settings: RunnerSettings, child: subprocess.Popen[bytes], stderr: IO[bytes]) -> None:
        self._settings = settings
        self._child = child
        self._stderr = stderr
        self._events: queue.SimpleQueue[events.Event | RunnerError] = queue.SimpleQueue()
        self._outgoing: queue.SimpleQueue[bytes | IO[bytes] | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: bytes | IO[bytes] | None) -> None:
        """A line, a parcel, or None to hang up."""
        self._outgoing.put(message)

    def receive(self, timeout: float) -> events.Event | None:
        """The next event, if one comes in time. Any failure of the runner is a RunnerError."""
        try:
            event = self._events.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(event, events.FaultEvent):
            raise RunnerError(one_line(event.message))
        if isinstance(event, RunnerError):
            raise event
        return event

    def _write(self) -> None:
        assert self._child.stdin
        with suppress(OSError, ValueError), self._child.stdin as stdin:
            while message := self._next_message():
                if isinstance(message, bytes):
                    stdin.write(message)
                else:
                    _copy_parcel(message, stdin)
                stdin.flush()

    def _next_message(self) -> bytes | IO[bytes] | None:
        try:
            return self._outgoing.get(timeout=link.HEARTBEAT)
        except queue.Empty:
            return b"\n"

    def _read(self) -> None:
        assert self._child.stdout
        with self._child.stdout as stdout:
            try:
                for event in _parse(stdout):
                    self._events.put(event)
            except ValueError:
                self._events.put(RunnerError("it sent an invalid or oversized answer; run `kernelgate doctor`"))
            else:
                self._events.put(self._lost())

    def _lost(self) -> RunnerError:
        status = self._child.wait()
        with suppress(ValueError):  # closed, if nobody listens any more
            self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - 4000))
            stderr = self._stderr.read().decode(errors="replace").strip()
            cause = one_line(stderr.rpartition("\n")[2]) or f"status {status}"
            remedy = BACKENDS[self._settings.backend].remedy(self._settings, stderr)
            return RunnerError(f"the connection ended early ({cause}); {remedy}")
        return RunnerError("the connection ended")


def _copy_parcel(parcel: IO[bytes], stdin: IO[bytes]) -> None:
    """By offset, since the thread of a connection that failed may still be reading the same file."""
    size = os.fstat(parcel.fileno()).st_size
    stdin.write(b"%d\n" % size)
    for offset in range(0, size, MIB):
        stdin.write(os.pread(parcel.fileno(), MIB, offset))


def _parse(stdout: IO[bytes]) -> Iterator[events.Event]:
    """Unmarked lines are a login script's or a scheduler's, and a line without its end was cut off."""
    total = 0
    while line := stdout.readline(link.MAX_EVENT):
        if len(line) == link.MAX_EVENT or (total := total + len(line)) > _MAX_OUTPUT:
            raise ValueError("too much output")
        if line.startswith(link.MARK) and line.endswith(b"\n"):
            yield events.adapter().validate_json(line.removeprefix(link.MARK))


def one_line(text: str) -> str:
    """Text from a runner, made fit for a terminal."""
    return " ".join("".join(sign if sign.isprintable() else " " for sign in text[:1000]).split())


@contextmanager
def connect(settings: RunnerSettings, job: dict[str, Any] | None) -> Iterator[Connection]:
    """Start the agent on a job, or without one, to report its GPUs. Leaving the block cancels whatever still runs."""
    backend = BACKENDS[settings.backend]
    command = backend.command(settings, start.COMMAND)
    opening = {**bundle.agent(job), "entry": backend.ENTRY, "settings": asdict(settings), "job": job}
    if not settings.folder and not settings.host:
        opening["settings"] = {**asdict(settings), "folder": os.environ.get("KERNELGATE_RUNNER_DIR")}
    with tempfile.TemporaryFile() as stderr:
        try:
            child = subprocess.Popen(
                [os.path.abspath(shutil.which(command[0]) or command[0]), *command[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
                cwd="/",  # Python imports from its working folder, which may be the repository under review
                start_new_session=True,
            )
        except OSError as error:
            raise RunnerError(f"cannot start {command[0]} ({error.strerror}); install it, or fix the path") from None
        connection = Connection(settings, child, stderr)
        try:
            connection.send(json.dumps(opening).encode() + b"\n")
            yield connection
        finally:
            connection.send(None)
            try:
                child.wait(_CLEAN_UP)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
