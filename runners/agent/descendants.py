"""Finds and ends whole process trees."""

import ctypes
import os
import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE = 30  # seconds; a process that is stuck in a driver cannot be killed


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def adopt_orphans() -> None:
    """Keep below this process even what detaches itself as a daemon."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _parent(pid: int) -> int | None:
    """None once the process has ended."""
    try:
        descriptor = os.open(f"/proc/{pid}/stat", os.O_RDONLY)  # `open` would double the time of a count
        try:
            fields = os.read(descriptor, 4096).rpartition(b")")[2].split(maxsplit=18)
        finally:
            os.close(descriptor)
        # A process whose first thread has left shows as a zombie while its others run on.
        return int(fields[1]) if fields[0] != b"Z" or int(fields[17]) > 1 else None
    except (OSError, IndexError):
        return None


def below(root: int) -> list[int]:
    children = defaultdict(list)
    with suppress(FileNotFoundError):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            children[_parent(pid)].append(pid)
    found = children.pop(root, [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def end(pids: list[int]) -> None:
    """Kill these processes, and wait until they have let go of their files and devices."""
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
    deadline = time.monotonic() + _PATIENCE
    while (pids := [pid for pid in pids if _parent(pid) is not None]) and time.monotonic() < deadline:
        time.sleep(0.005)


def end_all() -> None:
    """End everything below this process, which must have adopted its orphans."""
    deadline = time.monotonic() + _PATIENCE
    while (pids := below(os.getpid())) and time.monotonic() < deadline:
        end(pids)
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
