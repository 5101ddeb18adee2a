"""A contained process: `python start.py` reads one order, and reports what it sees, one JSON line at a time."""

import gc
import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

sys.path.pop(0)
sys.path.insert(0, os.path.abspath(os.path.join(__file__, *[os.pardir] * 5)))

from runners.agent import bytecode, descendants
from runners.agent.case.inside import autotuning, failures
from runners.agent.case.inside.loading import enter_tree, private_streams
from runners.agent.record.inside import scripts, survey, tests
from runners.agent.record.inside.recorder import Recorder

Tell = Callable[..., None]
_SHARE_OF_GPU = 0.3
_QUIET_SHARE = 0.3  # of a source's time: how long it may go on without a new call


def main() -> None:
    descendants.die_with_parent()
    requests, replies = private_streams()
    order = json.loads(requests.readline())

    def tell(**facts: Any) -> None:
        replies.write(json.dumps(facts) + "\n")
        replies.flush()

    if order["do"] == "survey":
        tell(sources=survey.rank(order["watched"], order["folders"], order["barred"], order["edited"]))
        return
    bytecode.use()
    enter_tree(order["roots"])
    autotuning.choose(autotuning.FIRST)
    if order["do"] == "retest" or order["source"]["kind"] == "test":
        gc.disable()  # until its file is loaded, as a collection would search all that is imported
    try:
        if order["do"] == "retest":
            _retest(order, tell, requests.readline)
        else:
            _record(order, tell)
    except BaseException as error:
        traceback.print_exc()
        tell(ended="failed", reason=failures.summary(error))
    tell(uncompiled=bytecode.compiled)
    os._exit(0)  # its threads, and the exit handlers of its libraries, could take a long time


def _record(order: Mapping[str, Any], tell: Tell) -> None:
    source, ends = order["source"], time.monotonic() + order["patience"]
    recorder = _Limited(order, tell)
    if source["kind"] == "script":
        recorder.case = source["path"]
        try:
            with suppress(_Enough), tests.within(order["patience"]), recorder.tracing():
                scripts.run(source["path"], lambda function: recorder.timed(function, source["path"]), order["names"])
        except tests.OutOfTime:
            tell(ended="skipped", reason="it ran out of time")
        finally:
            tell(case=source["path"], outcome="passed", reached=recorder.take_reached())
        return

    def drive(cases: Sequence[tests.TestCase]) -> None:
        news: set[str] = set()
        first = None
        for case in tests.in_order(cases, source["tests"], news.copy):
            recorder.case = case.id
            began = time.monotonic()
            left = ends - began if first is None else min(ends - began, first + 1.5 * order["seconds"] - began)
            outcome = tests.run_case(case, min(left, order["patience"] * 0.6), recorder.tracing())
            reached = recorder.take_reached()
            tell(case=case.id, **vars(outcome), reached=reached, seconds=time.monotonic() - began)
            news.clear()
            news.update(f"{name} {ran}" for name, ran in reached.items() if outcome.outcome == "passed")
            first = first or (began if news else None)
            if time.monotonic() > min(ends, (first or ends) + order["seconds"]):
                break

    if ending := tests.collect(source["path"], drive):
        tell(ended=ending.outcome, reason=ending.reason)


class _Enough(BaseException):
    pass


class _Limited(Recorder):
    """Ends a script once it has shown its calls, and keeps it from taking all of a GPU that others share."""

    def __init__(self, order: Mapping[str, Any], tell: Tell) -> None:
        super().__init__(order["watched"], order["folders"], Path(order["outbox"]), tell)
        self._seconds = order["seconds"] if order["source"]["kind"] == "script" else None
        self._first: float | None = None
        self._is_capped = False

    def entered(self, frame: Any, path: str) -> None:
        torch = sys.modules.get("torch")
        if not self._is_capped and torch and hasattr(torch, "compile") and torch.cuda.is_initialized():
            self._is_capped = True
            torch.cuda.set_per_process_memory_fraction(_SHARE_OF_GPU)
        if self._seconds and self.reaching and self.is_idle:
            now = time.monotonic()
            self._first = self._first or now
            if now > min(self._first + self._seconds, self.last_news + self._seconds * _QUIET_SHARE):
                raise _Enough
        super().entered(frame, path)


def _retest(order: Mapping[str, Any], tell: Tell, read: Callable[[], str]) -> None:
    """Loads the file, and then waits to be told which of its cases to run."""

    def drive(cases: Sequence[tests.TestCase]) -> None:
        autotuning.install()  # as on the base; to try every config could take minutes
        wanted = json.loads(read())
        for missing in set(wanted) - {case.id for case in cases} if cases else ():
            tell(case=missing, outcome="skipped", reason="it is no longer among the file's cases")
        for case in (case for case in cases if case.id in wanted):
            outcome = tests.run_case(case, order["patience"], nullcontext())
            tell(case=case.id, **vars(outcome))

    if ending := tests.collect(order["path"], drive):
        tell(ended=ending.outcome, reason=ending.reason, log=ending.log)


if __name__ == "__main__":
    main()
