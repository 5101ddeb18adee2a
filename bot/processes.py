"""A pool of processes for static reviews, which the App and the audit share.

Parsing would otherwise keep the interpreter from answering webhooks, and a file that crashes or stalls a parser, or
takes all the memory, would take the server with it.
"""

import gc
import resource
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from rules.errors import InputError

R = TypeVar("R")
_POLL_SECONDS = 0.2
_SMALLER = "split the change, `ignore` its generated files, or raise the server's"
# A fork would copy the locks of the server's threads, and `multiprocessing` would run the main script again.
# The import path is ours, not the current folder: that may be a repository with a `bot` of its own.
_START = f"""
import os, sys
os.nice(10)  # webhooks come first, even before the imports
sys.path[:] = sys.argv[2:]
from {__name__} import serve
serve(int(sys.argv[1]))
"""


class ReviewCrashed(Exception):
    """The first line says how. The rest is for the log."""


class ReviewPutOff(Exception):
    """The server is stopping."""


@dataclass(frozen=True)
class Confinement:
    """What one review may use."""

    seconds: float = 300
    memory_mb: int | None = None
    stopping: threading.Event = field(default_factory=threading.Event)


class ProcessPool:
    """Threads share it. There are as many processes as there have been calls at once; each ends with this one.

    `setup` runs once in each process, and what it gives comes before the arguments of every call there.
    """

    def __init__(self, confinement: Confinement, setup: Callable[[], tuple[object, ...]] = tuple) -> None:
        self._confinement, self._setup = confinement, setup
        self._idle: deque[_Child] = deque()

    def warm_up(self) -> None:
        self._idle.append(_Child())

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()

    def call(self, work: Callable[..., R], *args: object) -> R:
        """Raises InputError for bad input and for a limit that was passed."""
        child, limits = self._take(), self._confinement
        try:
            if child.is_new:
                child.pipe.send((limits.seconds, limits.memory_mb, self._setup))
            child.pipe.send((work, args))
            self._await(child)
            reply: R | Exception = child.pipe.recv()
        except (EOFError, OSError):
            raise self._crash(child.end()) from None
        if isinstance(reply, MemoryError):
            child.end()
            raise InputError(f"the review needs more than {limits.memory_mb} MB; {_SMALLER} `review_memory_mb`")
        child.is_new = False
        self._idle.append(child)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _await(self, child: "_Child") -> None:
        limits = self._confinement
        deadline = time.monotonic() + limits.seconds
        while not child.pipe.poll(_POLL_SECONDS):
            if limits.stopping.is_set():
                child.end()
                raise ReviewPutOff("this process is stopping")
            if time.monotonic() > deadline:
                child.end()
                raise InputError(f"the review took more than {limits.seconds:g} s; {_SMALLER} `review_seconds`")

    def _crash(self, status: int) -> Exception:
        # A parser written in C crashes where Python would raise MemoryError.
        limit = self._confinement.memory_mb
        hint = f", perhaps at its limit of {limit} MB (`review_memory_mb`)" if limit else ""
        return ReviewCrashed(f"its process ended with status {status}{hint}")

    def _take(self) -> "_Child":
        with suppress(IndexError):
            while (child := self._idle.pop()).process.poll() is not None:
                child.end()
            return child
        return _Child()


class _Child:
    def __init__(self) -> None:
        self.is_new = True
        self.pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-c", _START, str(theirs.fileno()), *sys.path]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])

    def end(self) -> int:
        self.pipe.close()
        self.process.kill()
        return self.process.wait()


def serve(descriptor: int) -> None:
    """The other end of a `_Child`."""
    import bot.gate.gate  # noqa: F401  (while it waits for its first review)

    pipe = Connection(descriptor)
    for stop in (signal.SIGINT, signal.SIGTERM):  # the parent gets it too, and decides
        signal.signal(stop, lambda *_: None)
    # By default, a third of the time goes to walking the parsed files that are kept from review to review.
    gc.set_threshold(1_000_000, 1, 1)
    with suppress(EOFError, ConnectionError):
        seconds, memory_mb, setup = pipe.recv()
        if memory_mb:  # not the address space, which git fills with mapped packs
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20, memory_mb << 20))
        shared = setup()
        while True:
            work, args = pipe.recv()
            signal.alarm(2 * int(seconds) + 10)  # ends a stalled review whose parent was killed
            pipe.send(attempt(work, *shared, *args))
            signal.alarm(0)
            gc.collect(0)


def attempt(work: Callable[..., R], *args: Any) -> R | Exception:
    """The result, or an exception that can be sent to another process."""
    try:
        return work(*args)
    except InputError as error:
        return InputError(str(error))
    except MemoryError:
        return MemoryError()
    except Exception as error:
        return ReviewCrashed(f"{type(error).__name__}: {error}\n{traceback.format_exc()}")
