"""A contained process: `python start.py SETTINGS` loads a case, then answers requests, one JSON line each."""

import gc
import json
import os
import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, TextIO

sys.path.pop(0)
sys.path.insert(0, os.path.abspath(os.path.join(__file__, *[os.pardir] * 5)))

from runners.agent import bytecode, descendants
from runners.agent.case.inside import autotuning, failures, kernel_cache
from runners.agent.case.inside.candidate import Candidate
from runners.agent.case.inside.cuda import Cuda
from runners.agent.case.inside.host import Host, without_collection
from runners.agent.case.inside.loading import Case, CaseFile, enter_tree, private_streams
from runners.agent.case.inside.reference import Reference
from runners.agent.case.inside.values import Missing, Unfit

_AGENT = os.path.abspath(os.path.join(__file__, *[os.pardir] * 3))


def main() -> None:
    descendants.die_with_parent()  # a paused process would never see its input close
    settings = json.loads(sys.argv.pop())
    requests, replies = private_streams()
    bytecode.use()
    load, reference = _source(settings)
    enter_tree(settings["roots"])
    autotuning.choose(settings["tuning"])
    try:
        with without_collection():  # it would search all that is imported, again and again
            machine = Cuda(settings["cold"]) if settings["device"] == "cuda" else Host(settings["cold"])
            timers = machine.timers()  # before the tree's code can replace one
            case = load()
            role = reference(case, machine) if settings["role"] == "reference" else Candidate(case, machine, timers)
            gc.freeze()
    except BaseException as error:
        _send(replies, _failure(error, fatal=True))
        return
    _send(replies, {"versions": machine.versions()})
    for line in requests:
        request = json.loads(line)
        try:
            autotuning.install()
            action = request.pop("do")
            reply = getattr(kernel_cache if action in kernel_cache.REQUESTS else role, action)(**request)
        except BaseException as error:
            reply = _failure(error, fatal=not machine.is_usable())
        if reply and reply.get("fatal") is False:
            machine.release()  # only now has the traceback let go of the call's arrays
        _send(replies, reply or {})


def _source(settings: dict[str, Any]) -> tuple[Callable[[], Case], Callable[[Any, Host], object]]:
    """What loads the case, and what makes a reference of it. Call it before the tree hides our packages."""
    if settings["case"]:
        return partial(CaseFile, settings["case"], settings["function"]), Reference
    # These are a tenth of a process's start.
    from runners.agent.record.inside.oracle import Oracle
    from runners.agent.record.inside.replay import RecordedCalls

    return partial(RecordedCalls, settings["inbox"], settings["libraries"]), Oracle


def _failure(error: BaseException, fatal: bool) -> dict[str, Any]:
    kind, summary = "crash", failures.summary(error)
    if isinstance(error, Unfit):
        kind, summary = "bad-output", str(error)
    elif isinstance(error, Missing):
        kind, summary = "not-replayed", str(error)
    elif isinstance(error, MemoryError) or "out of memory" in summary.lower():
        kind = "out-of-memory"
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(_AGENT)]
    log = "" if isinstance(error, Unfit) else "".join(trace.format())
    refused = isinstance(error, AssertionError | ValueError | NotImplementedError) and _is_raised_by_name(trace)
    return {"failure": kind, "message": summary, "trace": log, "fatal": fatal, "refused": refused}


def _is_raised_by_name(trace: traceback.TracebackException) -> bool:
    """Whether the tree's own code said no, as opposed to something breaking under it."""
    last = trace.stack[-1] if trace.stack else None
    return bool(last and last.filename.startswith(os.getcwd()) and (last.line or "").startswith(("raise", "assert")))


def _send(replies: TextIO, reply: dict[str, Any]) -> None:
    replies.write(json.dumps(reply) + "\n")
    replies.flush()


if __name__ == "__main__":
    main()
