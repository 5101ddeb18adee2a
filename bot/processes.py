"""A pool of processes for static reviews, which the App and the audit share.

Parsing would otherwise keep the interpreter from answering webhooks, and a file that crashes or stalls a parser, or
takes all the memory, would take the server with it. In the server they also run in bubblewrap where that works, so a
file that takes over a parser finds no secret and no network.
"""

import gc
import io
import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar

from rules.errors import InputError
from rules.git import GitError, Repository

R = TypeVar("R")
_POLL_SECONDS = 0.2
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache", "/etc/alternatives")
_INHERITED = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH")
_VALUES = {  # what a reply may hold, besides our own data classes
    *(
        "builtins.range",
        "builtins.slice",
        "builtins.MemoryError",
        "re._compile",
        "pathlib.PosixPath",
        "pathlib.PurePosixPath",
    ),
    *("datetime.datetime", "datetime.timedelta", "datetime.timezone", "collections.Counter"),
}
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
_TRIAL = "import os, sys; sys.path[:] = sys.argv[1:]; import tree_sitter; os.execlp('git', 'git', 'version')"


class ReviewCrashed(Exception):
    """The first line says how. The rest is for the log."""

    @property
    def how(self) -> str:
        return str(self).partition("\n")[0]


class ReviewPutOff(Exception):
    """The server is stopping."""


@dataclass(frozen=True)
class Confinement:
    """What one review may use."""

    seconds: float = 300
    memory_mb: int | None = None
    sandbox: Sequence[str] = ()
    """A command that the process runs in."""
    stopping: threading.Event = field(default_factory=threading.Event)


def bubblewrap(mirrors: Path, secrets: Sequence[Path]) -> list[str]:
    """The sandbox: it shows programs, this code and the mirrors, read-only. Raises InputError if it does not work."""
    if not (program := shutil.which("bwrap")):
        raise InputError("bubblewrap is not installed")
    packages = [Path(__file__).parents[1] / name for name in ("bot", "rules", "runners")]
    libraries = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    prefixes = (sys.prefix, sys.base_prefix, Path(shutil.which("git") or "/usr/bin/git").resolve().parents[1])
    programs = [Path(prefix, part) for prefix in prefixes for part in ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")]
    shown = [Path(path) for path in dict.fromkeys(map(str, (*_SYSTEM, *programs, *libraries, *packages)))]
    command = [program, "--unshare-all", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in shown:
        command += ["--ro-bind-try", str(path), str(path)]
    for secret in (path.resolve() for path in secrets if path.exists()):
        if any(secret.is_relative_to(path.resolve()) for path in shown):
            command += ["--tmpfs", str(secret)] if secret.is_dir() else ["--ro-bind", os.devnull, str(secret)]
    command += ["--ro-bind-try", str(mirrors), str(mirrors), "--chdir", "/", "--"]
    trial = [*command, sys.executable, "-c", _TRIAL, *sys.path]
    done = subprocess.run(trial, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"bubblewrap does not work here ({done.stderr.strip()[-300:]})")
    return command


def _environment() -> dict[str, str]:
    """Without the App's secrets, or a token."""
    return {name: value for name, value in os.environ.items() if name in _INHERITED}


class ProcessPool:
    """Threads share it. There are as many processes as there have been calls at once; each ends with this one.

    `setup` runs once in each process, and what it gives comes before the arguments of every call there.
    """

    def __init__(self, confinement: Confinement, setup: Callable[[], tuple[object, ...]] = tuple) -> None:
        self._confinement, self._setup = confinement, setup
        self._idle: deque[_Child] = deque()

    def warm_up(self) -> None:
        self._idle.append(_Child(self._confinement))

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
            reply: R | Exception = _Reply(child.pipe.recv_bytes(), args).load()
        except pickle.UnpicklingError as error:
            child.end()
            raise ReviewCrashed(str(error)) from None
        except (EOFError, OSError):
            raise self._crash(child.end()) from None
        if isinstance(reply, MemoryError):
            child.end()
            if limits.memory_mb:
                raise InputError(f"the review needs more than {limits.memory_mb} MB; {_SMALLER} `review_memory_mb`")
            raise reply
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
        if self._confinement.stopping.is_set():
            return ReviewPutOff("this process is stopping")
        # A parser written in C crashes where Python would raise MemoryError.
        limit = self._confinement.memory_mb
        hint = f", perhaps at its limit of {limit} MB (`review_memory_mb`)" if limit else ""
        return ReviewCrashed(f"its process ended with status {status}{hint}")

    def _take(self) -> "_Child":
        with suppress(IndexError):
            while (child := self._idle.pop()).process.poll() is not None:
                child.end()
            return child
        return _Child(self._confinement)


class _Child:
    def __init__(self, confinement: Confinement) -> None:
        self.is_new = True
        self.pipe, theirs = Pipe()
        with theirs:
            code = [str(Path(__file__).parents[1]), *sys.path]
            self.process = subprocess.Popen(
                [*confinement.sandbox, sys.executable, "-c", _START, str(theirs.fileno()), *code],
                env=_environment() if confinement.sandbox else None,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def end(self) -> int:
        self.pipe.close()
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


class _Answer(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return "repository" if isinstance(value, Repository) else None


class _Sealed(Repository):
    def __setstate__(self, _: object) -> None:
        raise pickle.UnpicklingError("its reply would change how git is run")


class _Reply(pickle.Unpickler):
    """Reads only data, as a pickle could otherwise run anything. Its repository is the one that was asked about."""

    def __init__(self, content: bytes, args: Sequence[object]) -> None:
        super().__init__(io.BytesIO(content))
        asked = (each.git_dir for each in args if isinstance(each, Repository))
        self._repo = next((_Sealed(path, {"GIT_DIR": str(path)}) for path in asked), None)

    def persistent_load(self, _: object) -> Repository | None:
        return self._repo

    def find_class(self, module: str, name: str) -> Any:
        if f"{module.removesuffix('._local')}.{name}" in _VALUES:
            return super().find_class(module, name)
        if module.partition(".")[0] in ("bot", "rules", "runners") and not module.endswith("__main__"):
            found = super().find_class(module, name)
            is_ours = isinstance(found, type) and found.__module__ == module
            if is_ours and (is_dataclass(found) or issubclass(found, tuple | Enum | Exception)):
                return found
        raise pickle.UnpicklingError(f"its reply holds {module}.{name}, which is not plain data")


def serve(descriptor: int) -> None:
    """The other end of a `_Child`."""
    # By default, a third of the time goes to walking the parsed files that are kept from review to review.
    gc.set_threshold(1_000_000, 1, 1)
    import bot.gate.gate  # noqa: F401  (while it waits for its first review)

    pipe = Connection(descriptor)
    for stop in (signal.SIGINT, signal.SIGTERM):  # the parent gets it too, and decides
        signal.signal(stop, lambda *_: None)
    with suppress(EOFError, ConnectionError):
        seconds, memory_mb, setup = pipe.recv()
        if memory_mb:  # not the address space, which git fills with mapped packs
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20, memory_mb << 20))
        shared = setup()
        while True:
            work, args = pipe.recv()
            signal.alarm(2 * int(seconds) + 10)  # ends a stalled review whose parent was killed
            reply = io.BytesIO()
            _Answer(reply).dump(attempt(work, *shared, *args))
            pipe.send_bytes(reply.getvalue())
            signal.alarm(0)
            gc.collect(0)


def attempt(work: Callable[..., R], *args: Any) -> R | Exception:
    """The result, or an exception that can be sent to another process."""
    try:
        return work(*args)
    except InputError as error:
        return (GitError if isinstance(error, GitError) else InputError)(str(error))
    except MemoryError:
        return MemoryError()
    except Exception as error:
        return ReviewCrashed(f"{type(error).__name__}: {error}\n{traceback.format_exc()}")
