"""The contained processes of the two sides and the reference, as the supervisor sees them."""

import json
import math
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from runners.agent.case.inside import autotuning
from runners.agent.case.plan import Plan
from runners.agent.process import FLOODED, KILLED, Process
from runners.agent.result import Failure
from runners.agent.workspace import Workspace

_START = "runners/agent/case/inside/start.py"
_REPORTED_KINDS = ("crash", "out-of-memory", "bad-output", "not-replayed")
_PATIENCE = 0.45  # of the timeout, for one request: both sides can hang and still be told apart
_RECOUNT_SECONDS = 1  # finding a process's descendants takes as long as a visit to it

_T = TypeVar("_T")


def together(jobs: Sequence[Callable[[], _T]]) -> list[_T]:
    with ThreadPoolExecutor(max_workers=max(1, len(jobs))) as pool:
        return list(pool.map(lambda job: job(), jobs))


def send_signal(pids: Sequence[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


class Worker:
    def __init__(self, team: "Team", process: Process) -> None:
        self.team = team
        self.alive = True
        self.versions: Mapping[str, str] | None = None
        self._process = process
        self._paused = False
        self._pids: list[int] = []
        self._counted = -math.inf
        self._started = time.monotonic()

    def wait_until_loaded(self) -> None:
        """Importing may compile, and the processes do it together, so it may take all the time that is left."""
        if self.versions is None:
            self.versions = self._receive(self.team.workspace.remaining(), self._started).get("versions", {})

    def send(self, do: str, **arguments: object) -> None:
        self.wait_until_loaded()
        self.resume()
        self._process.send(json.dumps({"do": do, **arguments}).encode() + b"\n")

    def receive(self, patience: float | None = None) -> dict[str, Any]:
        return self._receive(min(patience or self.team.patience, self.team.workspace.remaining()), time.monotonic())

    def ask(self, do: str, **arguments: object) -> dict[str, Any]:
        self.send(do, **arguments)
        return self.receive()

    def pause(self) -> None:
        """Nothing that it left running can then disturb another process's timing."""
        if self._paused:
            return
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._pids, self._counted = self._process.pids(), time.monotonic()
        send_signal(self._pids, signal.SIGSTOP)
        self._paused = True

    def resume(self) -> None:
        if self._paused:
            send_signal(self._pids, signal.SIGCONT)
            self._paused = False

    def kill(self) -> None:
        self.alive = False
        self._process.kill()

    def failure(self, kind: str, message: str, trace: str = "", refused: bool = False) -> Failure:
        return Failure(kind, self.team.side, message, self._process.log() + trace, refused)

    def _receive(self, timeout: float, since: float) -> dict[str, Any]:
        try:
            reply = json.loads(self._process.receive(timeout))
        except TimeoutError:
            raise self._timed_out(time.monotonic() - since) from None
        except EOFError:
            raise self._died() from None
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            self.kill()
            raise self.failure("bad-output", "it wrote garbage to kernelgate's own channel")
        if "failure" in reply:
            if reply.get("fatal"):
                self.kill()
            kind = reply["failure"] if reply["failure"] in _REPORTED_KINDS else "crash"
            raise self.failure(kind, str(reply.get("message")), str(reply.get("trace")), reply.get("refused") is True)
        return reply

    def _timed_out(self, waited: float) -> Failure:
        self.kill()
        if waited < self.team.patience:
            return Failure("timeout", None, "the benchmark ran out of time; raise its `timeout`")
        return self.failure("timeout", f"no answer in {waited:.0f} s; if that is no hang, raise `timeout`")

    def _died(self) -> Failure:
        status = self._process.wait(5)
        self.kill()
        if self._process.flooded:
            return self.failure("bad-output", f"the process {FLOODED}")
        if status == KILLED:
            return self.failure("out-of-memory", "the process was killed, as happens when memory runs out")
        names = {128 + number: number.name for number in signal.Signals}
        return self.failure("crash", f"the process ended with {names.get(status or 0, f'status {status}')}")


class Team:
    """The processes of one side, or of the reference. No two trees share a HOME and its JIT caches."""

    def __init__(self, plan: Plan, workspace: Workspace, role: str, arm: Mapping[str, Any]) -> None:
        self.side = None if role == "reference" else role
        self.workspace = workspace
        self.tree = arm["tree"]
        self.place = workspace.place(role, self.tree, home_of="old" if not plan.case and role == "reference" else None)
        self.patience = _PATIENCE * plan.timeout
        self.env = {"PYTHONFAULTHANDLER": "1", "PYTHONUNBUFFERED": "1", **arm["env"]}
        self._settings = {
            "role": role,
            "case": plan.case,
            "function": arm["function"],
            "device": plan.device,
            "cold": plan.cold,
            "roots": [*([os.path.dirname(plan.case)] if plan.case else []), *plan.roots],
            "libraries": plan.libraries,
            "inbox": str(self.place.inbox),
            "tuning": autotuning.AS_WRITTEN if plan.case else autotuning.FIRST,
        }
        self._workers: list[Worker] = []

    @property
    def command(self) -> list[str]:
        return [self.workspace.python, str(self.workspace.agent_root / _START), json.dumps(self._settings)]

    def tune(self, mode: str) -> None:
        """Sets how its processes, and those to come, treat Triton's autotuner."""
        self._settings["tuning"] = mode
        for index, worker in enumerate(workers := self.living()):
            worker.ask("tune", mode=mode, share=(index, len(workers)))

    def spread(self, jobs: Sequence[Callable[[Worker], _T]]) -> list[_T | Failure]:
        """Shares the jobs out among the living processes, which then compile side by side."""
        outcomes: dict[int, _T | Failure] = {}
        waiting = deque(enumerate(jobs))

        def work(worker: Worker) -> None:
            with suppress(IndexError):
                while worker.alive:
                    index, job = waiting.popleft()
                    try:
                        outcomes[index] = job(worker)
                    except Failure as failure:
                        outcomes[index] = failure

        while waiting:
            together([partial(work, worker) for worker in self.living() or [self.first()]])
        return [outcomes[index] for index in range(len(jobs))]

    def living(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.alive]

    def start(self, count: int) -> list[Worker]:
        """That many living processes, some perhaps still loading."""
        self._workers = self.living()
        while len(self._workers) < count:
            self._workers.append(Worker(self, self.place.spawn(self.command, self.env)))
        return self._workers[:count]

    def first(self) -> Worker:
        return self.start(1)[0]

    def retire(self) -> list[Worker]:
        """The living processes, which the caller is to kill."""
        leaving, self._workers = self.living(), []
        return leaving

    def dismiss(self) -> None:
        for worker in self.retire():
            worker.kill()
