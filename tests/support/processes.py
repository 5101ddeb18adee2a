"""Watching a job's processes from outside."""

import os
import random
import time
from contextlib import suppress
from pathlib import Path


def wait_until(condition, explain="", seconds=120):
    """`explain` is text for the failure, or a function that gives it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting: {explain() if callable(explain) else explain}"
        time.sleep(0.05)
    return value


def arguments(pid):
    with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb", buffering=0) as file:
        return file.read().decode(errors="replace").split("\0")[:-1]
    return []


def ancestors(pid):
    """Nearest first."""
    while pid := int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]):
        yield pid


class Sleeper:
    """A command that hangs, and whose processes can be told from all others on the machine."""

    def __init__(self):
        self.command = f"sleep 300.{random.SystemRandom().randrange(10**12)}"
        self.with_daemon = f"(setsid {self.command} >/dev/null 2>&1 &); {self.command}"

    def pids(self):
        everything = map(int, filter(str.isdigit, os.listdir("/proc")))
        return [pid for pid in everything if arguments(pid) == self.command.split()]

    def started(self, count=1):
        return wait_until(lambda: pids if len(pids := self.pids()) >= count else None)

    def ended(self):
        return wait_until(lambda: not self.pids())
