"""Checks recorded calls, for which the base is the reference."""

from dataclasses import replace

from runners.agent.case.accuracy import Agreement, Checker
from runners.agent.case.plan import Shape, secret_seed
from runners.agent.result import Failure


class BaseAsReference(Checker):
    """The base is never wrong here. A call that it fails on, or is unsteady on, is dropped."""

    def check(self, shape: Shape) -> bool:
        seed = secret_seed()
        if not (old := self._sound_answer(shape, seed)):
            return False
        try:
            new = self._answer(self.arms["new"].first(), shape, seed)
        except Failure as failure:
            self.head_failed(failure, shape)
            return False
        if new.fault and not self._is_confirmed(shape, new.confirmations):
            new = replace(new, fault=None, scaled_fault=None)
        self._weigh(shape, seed, {"old": old, "new": new})
        return not new.fault and self.was_right("new", shape)

    def head_failed(self, failure: Failure, shape: Shape) -> None:
        if failure.side is None:
            raise failure
        if failure.kind == "not-replayed" or failure.message.startswith("ModuleNotFoundError"):
            message = f"the head cannot make the call {self._where(shape, 0)}: {failure.message}"
            self._result.report("not-replayed", "new", message, shape, failure.log)
        elif failure.kind == "crash":
            self._broke(failure, shape, 0)
        else:
            self._failed(failure, shape, 0)

    def _lapse(self, old: Agreement, new: Agreement) -> str | None:
        if not old.fault or len(old.faults) != len(new.faults):
            return new.fault
        return next((fault for fault, before in zip(new.faults, old.faults, strict=True) if fault and not before), None)
