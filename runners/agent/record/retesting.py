"""Runs on the head the trusted tests that passed on the base and reached the change."""

import json
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from runners.agent.case.plan import Plan
from runners.agent.case.teams import send_signal, together
from runners.agent.process import Process
from runners.agent.record import orders
from runners.agent.result import Result
from runners.agent.workspace import Workspace

_MOST_CASES = 8
# A skip may hide a failure, and a new `conftest.py` can add one without touching a trusted file.
_NOT_PASSED = {
    "failed": ("test-failed", "fails"),
    "skipped": ("not-replayed", "is skipped"),
    "unfinished": ("not-replayed", "could not be shown to pass"),
}
_CUT_OFF = {"outcome": "cut off", "reason": "no time was left; raise `recording.timeout`"}


class Retester:
    """A test file can take longer to import than to run, so the head loads it while the base records."""

    def __init__(self, plan: Plan, workspace: Workspace, patience: float) -> None:
        self._plan = plan
        self._workspace = workspace
        self._patience = patience
        self._processes: dict[str, Process] = {}
        self._places: dict[str, str] = {}
        self._cases: dict[str, Sequence[str]] = {}

    def load(self, path: str) -> None:
        if path not in self._processes:
            self._processes[path] = self._spawn(path, "head")

    def start(self, tests: Mapping[str, Sequence[str]]) -> None:
        for path in self._processes.keys() - tests.keys():
            self._processes.pop(path).kill()
        for path, cases in tests.items():
            self.load(path)
            self._cases[path] = cases[:_MOST_CASES]
            self._processes[path].send(json.dumps(self._cases[path]).encode() + b"\n")

    @contextmanager
    def paused(self) -> Iterator[None]:
        pids = [pid for process in self._processes.values() if process.wait(0) is None for pid in process.pids()]
        send_signal(pids, signal.SIGSTOP)
        try:
            yield
        finally:
            send_signal(pids, signal.SIGCONT)

    def report(self, result: Result) -> None:
        if self._cases:
            self._workspace.progress(f"{self._plan.name}: running the tests on the head")
        together([partial(self._report, path, cases, result) for path, cases in self._cases.items()])

    def _report(self, path: str, cases: Sequence[str], result: Result) -> None:
        first = self._outcomes(self._processes[path], cases)
        if not (doubtful := [case for case in cases if first[case]["outcome"] != "passed"]):
            return
        again, on_base = together([partial(self._rerun, path, tree, doubtful) for tree in ("head", "base")])
        endings = {case: judge(*(str(run[case]["outcome"]) for run in (first, again, on_base))) for case in doubtful}
        for ending, (kind, verb) in _NOT_PASSED.items():
            if steady := [case for case in doubtful if endings[case] == ending]:
                others = f", like {len(steady) - 1} more of its file's cases" * (len(steady) > 1)
                reason, log = (str(again[steady[0]].get(key, "")) for key in ("reason", "log"))
                message = f"`{steady[0][:200]}` passes on the base and {verb} on the head{others}: {reason[:200]}"
                result.report(kind, "new", message, {"test": path}, log[-4000:])

    def _spawn(self, path: str, tree: str) -> Process:
        name = self._places.setdefault(path, f"test-{len(self._places)}")
        order = {"do": "retest", "path": path, "patience": self._patience}
        return orders.start(self._workspace, orders.place(self._workspace, name, tree), self._plan, order)

    def _rerun(self, path: str, tree: str, cases: Sequence[str]) -> dict[str, Mapping[str, Any]]:
        process = self._spawn(path, tree)
        process.send(json.dumps(cases).encode() + b"\n")
        return self._outcomes(process, cases)

    def _outcomes(self, process: Process, cases: Sequence[str]) -> dict[str, Mapping[str, Any]]:
        events, finished = orders.finish(self._workspace, process, 2 * self._patience)
        found = {str(event.get("case")): event for event in events if "outcome" in event}
        ending = next((event for event in events if event.get("ended")), None)
        if not ending and not finished.ok and not finished.timed_out:
            ending = {"reason": "the process crashed", "log": finished.log}
        rest = {**ending, "outcome": ending.get("ended", "failed")} if ending else _CUT_OFF
        return {case: _unless_starved(found.get(case, rest)) for case in cases}


def _unless_starved(event: Mapping[str, Any]) -> Mapping[str, Any]:
    """Other processes share the GPU's memory, and the time limit is ours."""
    reason = str(event.get("reason"))
    is_starved = "out of memory" in reason if event["outcome"] == "failed" else reason == "it ran out of time"
    return {**event, "outcome": "starved"} if is_starved else event


def judge(first: str, again: str, on_base: str) -> str | None:
    """A test that fails only sometimes, or that does no better on the base, says nothing about the change.
    A base that was cut off with the whole task has shown nothing."""
    unfinished = [outcome in ("starved", "cut off") for outcome in (first, again)]
    if again == "passed" or on_base in ("failed", "skipped") or (on_base == "starved" and all(unfinished)):
        return None
    return "unfinished" if any(unfinished) else again
