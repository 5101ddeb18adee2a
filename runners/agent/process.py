"""A process of untrusted code, with bounded output."""

import os
import re
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runners.agent import descendants
from runners.agent.settings import MIB

KILLED = 128 + signal.SIGKILL
FLOODED = "printed more than `limits.output_mb` allows"
LOG_BYTES = 8000
_TELL_EVERY = 10  # seconds
_DRAIN_SECONDS = 2  # to wait for the output of a process that has ended


@dataclass(frozen=True)
class Launch:
    """A command with its containment round it."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    stop: Sequence[str] = ()
    """Ends what killing the command would leave running."""
    descriptors: Sequence[int] = ()
    """Open files to hand over. Starting the process closes them here."""


@dataclass(frozen=True)
class Finished:
    status: int
    """128 + n where signal n ended it."""
    timed_out: bool = False
    stdout: bytes = b""
    stderr: bytes = b""
    log: str = ""
    """The end of both streams."""
    seconds: float = 0.0
    flooded: bool = False
    """It was killed for printing too much."""

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out


class Process:
    """bubblewrap ends with the thread that started it, so make these in a thread that lasts."""

    def __init__(self, launch: Launch, output_limit: int) -> None:
        self._launch = launch
        self._output_limit = output_limit
        self._started = time.monotonic()
        try:
            self._child = subprocess.Popen(
                launch.argv,
                env=launch.env,
                cwd=launch.cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=launch.descriptors,
            )
        finally:
            for descriptor in launch.descriptors:
                os.close(descriptor)
        assert self._child.stdin
        self._stdin = self._child.stdin
        self._stdout, self._stderr, self._tail = bytearray(), bytearray(), bytearray()
        self._changed = threading.Condition()
        self._drained = self.flooded = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def send(self, data: bytes) -> None:
        """Write to its stdin. If it has died, the next `receive` says so."""
        with suppress(BrokenPipeError):
            self._stdin.write(data)
            self._stdin.flush()

    def receive(self, timeout: float) -> bytes:
        """The next line of its stdout."""
        with self._changed:
            if not self._changed.wait_for(lambda: b"\n" in self._stdout or self._drained, timeout):
                raise TimeoutError(f"no answer in {timeout:.0f} s")
            if not (end := self._stdout.find(b"\n") + 1):
                raise EOFError("the process ended")
            line = bytes(self._stdout[:end])
            del self._stdout[:end]
            return line

    def log(self) -> str:
        """The end of its stderr."""
        with self._changed:
            return self._stderr[-LOG_BYTES:].decode(errors="replace")

    def pids(self) -> list[int]:
        """It and its descendants, by their numbers on the runner."""
        return [self._child.pid, *descendants.below(self._child.pid)] if self._child.returncode is None else []

    def wait(self, timeout: float) -> int | None:
        if (status := self._child.returncode) is None:
            try:
                status = self._child.wait(timeout)
            except subprocess.TimeoutExpired:
                return None
            self._kill_group()  # now, because later its number may be another's
        return status if status >= 0 else 128 - status

    def kill(self) -> None:
        if not (pids := self.pids()):
            return
        if self._launch.stop:
            subprocess.run(self._launch.stop, env=self._launch.env, capture_output=True, timeout=60)
        self._kill_group()
        descendants.end(pids)
        self._child.poll()

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)

    def finish(self, timeout: float, progress: Callable[[str], None] | None = None) -> Finished:
        """Close its stdin, let it run to its end or to the timeout, and end whatever it leaves behind."""
        with suppress(BrokenPipeError):
            self._stdin.close()
        deadline = time.monotonic() + timeout
        while progress and deadline - time.monotonic() > _TELL_EVERY and self.wait(_TELL_EVERY) is None:
            progress(self._how_far())
        status = self.wait(max(0, deadline - time.monotonic()))
        seconds = time.monotonic() - self._started
        self.kill()
        self._reader.join(_DRAIN_SECONDS)
        with self._changed:
            return Finished(
                status=128 + signal.SIGKILL if status is None or self.flooded else status,
                timed_out=status is None,
                stdout=bytes(self._stdout),
                stderr=bytes(self._stderr),
                log=self._tail.decode(errors="replace"),
                seconds=seconds,
                flooded=self.flooded,
            )

    def _how_far(self) -> str:
        """Only the counters of make and ninja are passed on, as the rest of its output may be anybody's text."""
        with self._changed:
            counters = re.findall(rb"^\[ *(\d{1,3}%|\d{1,6}/\d{1,6})\]", self._tail, re.MULTILINE)
        return f"{time.monotonic() - self._started:.0f} s" + "".join(f", {last.decode()}" for last in counters[-1:])

    def _read(self) -> None:
        assert self._child.stdout and self._child.stderr
        with self._child.stdout as stdout, self._child.stderr as stderr, selectors.DefaultSelector() as selector:
            selector.register(stdout, selectors.EVENT_READ, self._stdout)
            selector.register(stderr, selectors.EVENT_READ, self._stderr)
            while selector.get_map() and not self.flooded:
                for key, _ in selector.select():
                    if chunk := os.read(key.fd, MIB):
                        self._keep(key.data, chunk)
                    else:
                        selector.unregister(key.fd)
                self.flooded = len(self._stdout) + len(self._stderr) > self._output_limit
            if self.flooded:
                notice = f"\nkernelgate: ended for printing more than {self._output_limit // MIB} MiB\n"
                self._keep(self._stderr, notice.encode())
                self.kill()
        with self._changed:
            self._drained = True
            self._changed.notify_all()

    def _keep(self, stream: bytearray, chunk: bytes) -> None:
        with self._changed:
            stream += chunk
            self._tail = (self._tail + chunk)[-LOG_BYTES:]
            self._changed.notify_all()
