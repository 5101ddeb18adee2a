"""Spreads an audit's reviews over the cores. One that fails, hangs or kills its process takes no other with it."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Self, TypeVar, TypeVarTuple

from bot.audit.cached_repository import CachedRepository
from bot.audit.snapshot import Snapshot, Target
from bot.gate.policy import Policy
from bot.processes import Confinement, ProcessPool, ReviewCrashed, attempt
from rules.errors import InputError
from rules.pull_request import PullRequest
from rules.stack.index import PullRequestIndex

A = TypeVarTuple("A")
R = TypeVar("R")
_MOST_PROCESSES = 4  # each holds its own index of the history
_PRS_PER_PROCESS = 8  # for fewer, starting one costs more than it saves


class Failed(Exception):
    """The message says why a piece of work has no result."""


class Workers:
    """Submit work to `threads`. There, `call` hands the part that needs a core to a process.

    With a `confinement`, as in the server, no review runs in this process, however few there are.
    """

    def __init__(self, snapshot: Snapshot, confinement: Confinement | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        count = min(cores, _MOST_PROCESSES, len(snapshot.open) // _PRS_PER_PROCESS)
        parts = (snapshot.repo.git_dir, snapshot.branch, snapshot.policy, list(snapshot.prs), snapshot.other_branches)
        self._snapshot = snapshot
        self._own = Confinement()
        self._pool = ProcessPool(confinement or self._own, partial(_copy, *parts)) if count or confinement else None
        self.threads = ThreadPoolExecutor(max(count, 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._own.stopping.set()  # so that Ctrl-C waits for no review
        self.threads.shutdown(cancel_futures=True)
        if self._pool:
            self._pool.close()

    def call(self, work: Callable[[Snapshot, *A], R], *args: *A) -> R:
        """Raises Failed, whatever went wrong with the review."""
        try:
            answer = self._pool.call(work, *args) if self._pool else attempt(work, self._snapshot, *args)
            if isinstance(answer, Exception):
                raise answer
        except InputError as error:
            raise Failed(str(error)) from None
        except MemoryError:
            raise Failed("its review ran out of memory") from None
        except ReviewCrashed as error:
            raise Failed(f"an internal error stopped its review ({error.how})") from None
        return answer


def _copy(
    git_dir: Path, branch: Target, policy: Policy, prs: Sequence[PullRequest], other_branches: Mapping[str, str]
) -> tuple[Snapshot]:
    repo = CachedRepository(git_dir, {"GIT_DIR": str(git_dir)})
    return (Snapshot(repo, branch, policy, PullRequestIndex(prs), other_branches),)
