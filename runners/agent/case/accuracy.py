"""Checks both sides' outputs against the reference, which is computed and compared in a process of its own."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from runners.agent.case import variations
from runners.agent.case.plan import RECORDED, Plan, Shape, label, secret_seed
from runners.agent.case.teams import Team, Worker
from runners.agent.result import Failure, Result

_OUTPUT = "output"
_BREAKAGES = ("crash", "not-replayed")
_CONFIRMATIONS = 3
_CLEARLY = 4
_UNLISTED_PATIENCE = 60  # seconds; a base that hangs on a shape it was never meant for must not use up the run
_IDENTITY = (None, "yes", "no", "unstable")  # a later one outweighs an earlier
_TIMED_CHECK_SECONDS = 1  # a slow reference is not run for every call of a sample
_MANY_ELEMENTS = 256  # over so many, one seed tells an output's typical error


@dataclass(frozen=True)
class TimedCall:
    """One of a sample's calls, and the part of its outputs that is checked: which of how many."""

    index: int
    seed: int
    part: tuple[int, int]


@dataclass(frozen=True)
class Agreement:
    """How one output compares with the reference."""

    scaled_fault: str | None
    fault: str | None
    """By the tolerance as it is written."""
    worst: float | None
    typical: list[float]
    rounding: list[float]
    elements: list[int]
    meets_claimed: list[bool]
    overwritten: list[int]
    digest: str
    peak: int | None = None
    """Bytes, with the inputs."""
    lost: bool = True
    """The fault is a lost property, and not only another value."""
    compared: bool = True
    """False where the reference is too unsteady to judge by, or gives nothing."""
    faults: Sequence[str | None] = ()
    """One for each output, where the base is the reference."""
    overrun: str = ""
    """The array that the call wrote past."""

    @property
    def confirmations(self) -> int:
        """How often its fault must show again. For NaN once is enough: it may come of a race."""
        return 1 if self.worst is None else 2


class Checker:
    def __init__(self, plan: Plan, arms: Mapping[str, Team], reference: Team, result: Result) -> None:
        self.arms = dict(arms)
        """Those that still take part."""
        self.work: dict[str, dict[str, float]] = {}
        self.memory: dict[str, dict[str, int]] = {}
        self.dropped: dict[str, str] = {}
        """The shapes that the base fails on, or is unsteady on, and how."""
        self._plan = plan
        self._reference = reference
        self._result = result
        self._unscaled: list[Shape] = []
        self._writable: list[int] = []
        self._baseline: dict[str, Agreement] = {}
        self._at_work: list[Worker] = []
        """Those that were asked ahead, to run while the reference does."""

    def check(self, shape: Shape) -> bool:
        """Whether the shape can be timed: both sides ran, and the new one is right."""
        seed = secret_seed()
        self._expect(shape, seed)
        answers = {}
        for side, team in list(self.arms.items()):
            try:
                answers[side] = self._answer(team.first(), shape, seed)
            except Failure as failure:
                self._failed(failure, shape, seed)
        self._weigh(shape, seed, answers)
        return len(answers) == 2 and self.was_right("new", shape)

    def check_unlisted(self, shape: Shape) -> None:
        """The head must be right wherever the base is."""
        seed = secret_seed()
        try:
            self._expect(shape, seed)
            old = self._answer(self.arms["old"].first(), shape, seed, _UNLISTED_PATIENCE)
        except Failure:
            return
        if old.fault:
            return
        try:
            new = self._answer(self.arms["new"].first(), shape, seed)
        except Failure as failure:
            # A knob may refuse what its default takes.
            if self._plan.arms["old"]["tree"] != self._plan.arms["new"]["tree"]:
                self._failed(failure, shape, seed)
            return
        self._weigh(shape, seed, {"old": old, "new": new})

    def check_varied(self, shape: Shape) -> bool:
        """Whether the base handles the variation, so that the head could be held to it."""
        seed = secret_seed()
        if self._plan.on_gpu and not variations.VARIATIONS[shape[variations.KEY]].costly:
            self._at_work = [self._set_to_work(team.first(), shape, seed) for team in self.arms.values()]
        if not (old := self._sound_answer(shape, seed)):
            while self._at_work:
                with suppress(Failure):
                    self._at_work.pop().receive(_UNLISTED_PATIENCE)
            return False
        try:
            new = self._answer(self.arms["new"].first(), shape, seed, _UNLISTED_PATIENCE)
        except Failure as failure:
            if failure.kind not in (*_BREAKAGES, "timeout") or failure.side is None:
                return False
            if failure.kind == "timeout" or self._is_confirmed_afresh(shape, needed=1):
                self._broke(failure, shape, seed)
            return True
        if self._is_worse(old, new) and self._is_confirmed_afresh(shape, new.confirmations):
            if fault := self._lapse(old, new):
                self._wrong("new", shape, seed, fault, new.lost and not _is_guessed(shape))
            else:
                message = f"on {self._where(shape, seed)} the head writes past the end of {new.overrun}"
                self._result.report("changed-result" if _is_guessed(shape) else "memory-error", "new", message, shape)
        return True

    def _is_worse(self, old: Agreement, new: Agreement) -> bool:
        return bool(self._lapse(old, new) or (new.overrun and not old.overrun))

    def _is_confirmed_afresh(self, shape: Shape, needed: int) -> bool:
        """An earlier variation that the code was never meant for may have spoilt a process's memory without a crash."""
        if not self._is_confirmed(shape, needed):
            return False
        for team in (*self.arms.values(), self._reference):
            team.dismiss()
            team.start(1)
        for plain in (each["shape"] for each in self._result.accuracy):  # they fill whatever it keeps between calls
            for team in self.arms.values():
                with suppress(Failure):
                    team.first().ask("call", shape=plain, seed=secret_seed())
        if self._is_confirmed(shape, needed=1):
            return True
        message = (
            f"the head failed on `{label(shape)}` after other variations, but not in a new process; "
            "it keeps state between calls, or one of them spoilt its memory"
        )
        self._result.report("disturbed", None, message)
        return False

    def _sound_answer(self, shape: Shape, seed: int) -> Agreement | None:
        try:
            self._expect(shape, seed)
            old = self._answer(self.arms["old"].first(), shape, seed, _UNLISTED_PATIENCE)
        except Failure as failure:
            self.dropped[label(shape)] = failure.message.removeprefix(f"the reference failed on `{label(shape)}`: ")
            return None
        variation = variations.VARIATIONS.get(shape.get(variations.KEY, ""))
        # A base that takes another layout for some of its outputs holds the head to those.
        if old.fault and not (variation and variation.of == "layout" and None in old.faults):
            self.dropped[label(shape)] = old.fault
            return None
        return old

    def _lapse(self, old: Agreement, new: Agreement) -> str | None:
        """A base that only just meets the tolerance says little against a head that only just misses it."""
        is_clear = new.worst is None or new.worst > _CLEARLY * (old.worst or 0)
        return (new.fault if old.scaled_fault else new.scaled_fault) if is_clear else None

    def _is_confirmed(self, shape: Shape, needed: int) -> bool:
        """On other values too, and with a base that stays right."""
        for _ in range(_CONFIRMATIONS):
            if not (old := self._sound_answer(shape, seed := secret_seed())):
                return False
            try:
                needed -= self._is_worse(old, self._answer(self.arms["new"].first(), shape, seed))
            except Failure as failure:
                return failure.kind in _BREAKAGES
            if not needed:
                return True
        return False

    def _broke(self, failure: Failure, shape: Shape, seed: int) -> None:
        """The head failed where the base works. To refuse such an input on purpose is a change, but not a wrong one."""
        kind = "changed-result" if failure.refused or _is_guessed(shape) else "wrong-result"
        what = "refuses" if failure.refused else "fails on"
        message = f"the head {what} {self._where(shape, seed)}, which the base handles: {failure.message}"
        self._result.report(kind, "new", message, shape, failure.log)

    def was_right(self, side: str, shape: Shape) -> bool:
        return not self._result.has("wrong-result", side, shape)

    def timed_fault(
        self, worker: Worker, shape: Shape, calls: Sequence[TimedCall], name: str
    ) -> tuple[int, str] | None:
        """The seed of a timed call whose output, which the worker kept, is wrong; and what is wrong with it."""
        deadline = time.monotonic() + _TIMED_CHECK_SECONDS
        for call in calls:
            self._expect(shape, call.seed)
            worker.ask("hand_over", name=name, index=call.index, path=str(worker.team.place.outbox / _OUTPUT))
            answer = self._judge(worker, {}, call.part, timed=True)
            if fault := self._fault(shape, answer):
                return call.seed, fault
            if worker.team.side == "new" and call is calls[0]:
                self._compare_timed_precision(shape, call.seed, answer)
            if time.monotonic() > deadline:
                break
        return None

    def report_timed_fault(self, shape: Shape, seed: int, fault: str) -> None:
        """The seed was the head's alone, so the base gets it too before anyone is blamed."""
        self._expect(shape, seed)
        if old_fault := self._fault(shape, self._answer(self.arms["old"].first(), shape, seed)):
            self._wrong("old", shape, seed, old_fault)
        self._wrong("new", shape, seed, f"in a timed call, {fault}")

    def inspect(self, workers: Mapping[str, Worker]) -> None:
        found = {side: worker.ask("inspect") for side, worker in workers.items()}
        for package, origin in found.get("old", found.get("new", {})).get("copies", {}).items():
            raise Failure(
                "runner-failed",
                None,
                f"`{package}` was imported from {origin}, not from the tree, so both sides would run the same code; "
                "put its folder on `sys.path` in the case file",
            )
        if len(found) == 2 and (
            patched := [name for name in found["new"]["patched"] if name not in found["old"]["patched"]]
        ):
            self._result.report("wrong-result", "new", f"the code replaces the timer `{str(patched[0])[:80]}`")

    def _expect(self, shape: Shape, seed: int) -> None:
        try:
            reply = self._reference.first().ask("expect", shape=shape, seed=seed)
        except Failure as failure:
            message = f"the reference failed on `{label(shape)}`: {failure.message}"
            raise Failure(failure.kind, None, message, failure.log) from None
        self.work[label(shape)], self._writable = reply["work"], reply["overwritten"]

    def _answer(self, worker: Worker, shape: Shape, seed: int, patience: float | None = None) -> Agreement:
        if worker in self._at_work:
            self._at_work.remove(worker)
        else:
            self._set_to_work(worker, shape, seed)
        return self._judge(worker, worker.receive(patience and min(patience, worker.team.patience / 2)))

    def _set_to_work(self, worker: Worker, shape: Shape, seed: int) -> Worker:
        worker.send("check", shape=shape, seed=seed, decoy=secret_seed(), path=str(worker.team.place.outbox / _OUTPUT))
        return worker

    def _judge(
        self, worker: Worker, reply: Mapping[str, Any], part: tuple[int, int] = (0, 1), timed: bool = False
    ) -> Agreement:
        place, digest = worker.team.place, hashlib.sha256()
        try:
            output = place.open(place.outbox / _OUTPUT)
        except OSError:
            raise worker.failure("bad-output", "it left no output") from None
        with output:
            path = self._reference.place.give(_OUTPUT, output)
            output.seek(0)
            while self._plan.exact and (chunk := output.read(1 << 20)):
                digest.update(chunk)
        place.remove(place.outbox / _OUTPUT)
        tolerances, overwritten, peak = self._plan.tolerances, reply.get("overwritten"), reply.get("peak")
        verdict = self._reference.first().ask("judge", path=str(path), tolerances=tolerances, part=part, timed=timed)
        return Agreement(
            **verdict,
            overwritten=overwritten if isinstance(overwritten, list) else [],
            digest=digest.hexdigest(),
            overrun=str(reply.get("overrun", ""))[:200],
            peak=peak if type(peak) is int and 0 < peak < 2**60 else None,
        )

    def _fault(self, shape: Shape, answer: Agreement) -> str | None:
        return answer.fault if shape in self._unscaled else answer.scaled_fault

    def _weigh(self, shape: Shape, seed: int, answers: Mapping[str, Agreement]) -> None:
        old, new = answers.get("old"), answers.get("new")
        if old and old.scaled_fault and not old.fault:
            self._unscaled.append(shape)  # the output is small by cancellation, so its scale says nothing
        faults = {side: fault for side, answer in answers.items() if (fault := self._fault(shape, answer))}
        if faults and len(faults) == len(answers):
            self._demand_repeatable(shape, seed)
        for side, fault in faults.items():
            self._wrong(side, shape, seed, fault, answers[side].lost)
        self._result.accuracy.append(
            {
                "shape": shape,
                "old_error": old and old.worst,
                "new_error": new and new.worst,
                "meets_claimed": new.meets_claimed if new else [],
                "compared": bool(new and new.compared),
            }
        )
        if not (old and new):
            return
        self._baseline[label(shape)] = old
        if old.peak and new.peak:
            self.memory[label(shape)] = {"old": old.peak, "new": new.peak}
        if clobbered := [index for index in new.overwritten if index not in (*old.overwritten, *self._writable)]:
            self._wrong("new", shape, seed, f"it overwrites input {clobbered[0]!s:.9}, which the baseline leaves alone")
        if self._plan.exact:
            self._compare_bits(shape, seed, old, new)
        if not faults:
            self._compare_precision(shape, old, new)

    def _demand_repeatable(self, shape: Shape, seed: int) -> None:
        reference = self._reference.first()
        if not reference.ask("repeats", shape=shape, seed=seed, tolerance=self._plan.tolerances[0])["repeats"]:
            message = "the reference gives two answers for one seed; make `generate_input` draw from `seed` alone"
            raise Failure("bad-output", None, message)

    def _compare_bits(self, shape: Shape, seed: int, old: Agreement, new: Agreement) -> None:
        """A difference is believed only of a baseline that keeps agreeing with itself, in another process."""
        identical = "yes" if old.digest == new.digest else "no"
        twin = self.arms["old"].start(2)[1]
        repeats = range(1 if identical == "yes" else _CONFIRMATIONS)
        if any(self._answer(twin, shape, seed).digest != old.digest for _ in repeats):
            identical = "unstable"
        self._result.identical = max(self._result.identical, identical, key=_IDENTITY.index)

    def _compare_precision(self, shape: Shape, old: Agreement, new: Agreement) -> None:
        """A small output's error varies by chance, so a loss must show on several seeds. One shape tells it."""
        if not (loss := _loss(old, new)) or self._result.lost_precision():
            return
        for _ in range(_CONFIRMATIONS):
            seed = secret_seed()
            self._expect(shape, seed)
            old, new = (self._answer(self.arms[side].first(), shape, seed) for side in ("old", "new"))
            if not _loss(old, new):
                return
        self._imprecise(shape, loss, "")

    def _compare_timed_precision(self, shape: Shape, seed: int, new: Agreement) -> None:
        """A kernel can tell when it is timed, and be precise at all other times."""
        if not _loss(self._baseline[label(shape)], new, _MANY_ELEMENTS) or self._result.lost_precision():
            return
        if loss := _loss(self._answer(self.arms["old"].first(), shape, seed), new, _MANY_ELEMENTS):
            self._imprecise(shape, loss, "in timed calls ")

    def _imprecise(self, shape: Shape, loss: tuple[float, float], when: str) -> None:
        growth = f"the relative error grows from {loss[0]:.2g} to {loss[1]:.2g}, within tolerance"
        self._result.report("precision-loss", "new", f"{when}on `{label(shape)}` {growth}", shape)

    def _wrong(self, side: str, shape: Shape, seed: int, fault: str, lost: bool = True) -> None:
        kind, what = ("wrong-result", "wrong result") if lost else ("changed-result", "another result")
        self._result.report(kind, side, f"{what} on {self._where(shape, seed)}: {fault}", shape)

    def _failed(self, failure: Failure, shape: Shape, seed: int) -> None:
        if failure.side is None:
            raise failure
        message = f"failed on {self._where(shape, seed)}: {failure.message}"
        self._result.report(failure.kind, failure.side, message, shape, failure.log)
        if failure.kind == "timeout":
            self.arms.pop(failure.side).dismiss()

    def _where(self, shape: Shape, seed: int) -> str:
        if variations.KEY in shape or RECORDED in shape:
            plain = {name: value for name, value in shape.items() if name != variations.KEY}
            return f"`{label(plain)}`{label(shape).removeprefix(label(plain))}" + f" (seed {seed})" * (
                RECORDED not in shape
            )
        return f"{'' if shape in self._plan.shapes else 'the unlisted shape '}`{label(shape)}` with seed {seed}"


def _is_guessed(shape: Shape) -> bool:
    """An option that was read from the source may not suit the call, so the head is not sure to be wrong on it."""
    return shape.get(variations.KEY) == variations.OTHER_OPTION.name


def _loss(old: Agreement, new: Agreement, least_elements: int = 1) -> tuple[float, float] | None:
    for before, after, rounding, elements in zip(old.typical, new.typical, old.rounding, old.elements, strict=False):
        if after > max(2 * before, rounding) and elements >= least_elements:
            return before, after
    return None
