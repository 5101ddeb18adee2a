"""How much of the machine's memory a task holds.

The supervisor counts it, as no other way works for every account and under every scheduler: a cgroup has to be
delegated, and a limit on address space stops CUDA, which reserves terabytes.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path

from runners.agent.settings import MIB, Limits

_DEFAULT_SHARE = 0.8
_PRIVATE_FOLDERS = ("/tmp", "/dev/shm")


def limit(limits: Limits) -> int | None:
    """In bytes. None where the system does not tell what is in use."""
    if not (total := _sizes("/proc/meminfo").get("MemTotal")):
        return None
    return (limits.memory_mb or int(total * _DEFAULT_SHARE) // MIB) * MIB


def volunteer() -> None:
    """If the machine or its cgroup runs out first, the kernel is to kill this process and its children, not others."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def held(pids: Sequence[int], most: int, *, own_tmpfs: bool) -> int:
    """The bytes that they hold. Up to `most` it is only an upper bound, since a close count disturbs timings."""
    machine = _sizes("/proc/meminfo")
    in_use = machine["MemTotal"] - machine.get("MemAvailable", 0) + machine["SwapTotal"] - machine["SwapFree"]
    if in_use <= most:
        return in_use
    resident = {pid: _resident(pid) for pid in pids}
    if (bound := sum(resident.values()) + machine.get("Shmem", 0)) <= most:
        return bound
    private = mapped = 0
    for pid in pids:
        # These split a page among the processes that share it, as forks do.
        shares = _sizes(f"/proc/{pid}/smaps_rollup")
        private += shares["Pss_Anon"] + shares.get("SwapPss", 0) if "Pss_Anon" in shares else _resident(pid)
        mapped += shares.get("Pss_Shmem", 0)
    stored = dict(file for pid in pids for file in _files_in_memory(pid, own_tmpfs))
    # Shared memory is mostly both mapped and stored.
    return min(in_use, private + max(mapped, sum(stored.values())))


def _resident(pid: int) -> int:
    """Without mapped files, such as libraries, where the kernel tells them apart."""
    status = _sizes(f"/proc/{pid}/status")
    return status.get("RssAnon", status.get("VmRSS", 0)) + status.get("VmSwap", 0)


def _files_in_memory(pid: int, own_tmpfs: bool) -> Iterator[tuple[tuple[int, int], int]]:
    """Each memfd and each tmpfs of the sandbox, by an identity, with its size."""
    for path in glob(f"/proc/{pid}/fd/*"):
        with suppress(OSError):
            if os.readlink(path).startswith("/memfd:"):
                file = os.stat(path)
                yield (file.st_dev, file.st_ino), file.st_blocks * 512
    for folder in _PRIVATE_FOLDERS if own_tmpfs else ():
        with suppress(OSError):
            # Opened once, because a sandbox that is starting changes its root.
            descriptor = os.open(f"/proc/{pid}/root{folder}", os.O_RDONLY | os.O_DIRECTORY)
            try:
                device, space = os.fstat(descriptor).st_dev, os.fstatvfs(descriptor)
            finally:
                os.close(descriptor)
            if device != os.stat(folder).st_dev:
                yield (device, 0), (space.f_blocks - space.f_bfree) * space.f_frsize


def _sizes(path: str) -> dict[str, int]:
    with suppress(OSError):
        lines = re.findall(rb"^(\w+):\s+(\d+) kB$", Path(path).read_bytes(), re.M)
        return {name.decode(): int(size) * 1024 for name, size in lines}
    return {}
