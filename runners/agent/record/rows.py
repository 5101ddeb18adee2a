"""From recorded calls to rows: which calls both trees can make, what they reach, and which are worth timing."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from runners.agent.case import probing, variations, varied
from runners.agent.case.plan import RECORDED, Plan, Shape
from runners.agent.case.probing import Probe
from runners.agent.case.teams import Team, together
from runners.agent.case.variations import Variation
from runners.agent.record import choosing
from runners.agent.record.calls import LISTING, RESIZED, STAGES, Call, written
from runners.agent.record.checking import BaseAsReference
from runners.agent.record.sizes import LEAST_SIZE
from runners.agent.record.sources import Gathered, Settings
from runners.agent.result import Failure, Result
from runners.agent.settings import MIB

_MOST_CHECKED = 8
_MOST_GROWN = 3
_MOST_VARIED = 4
_MOST_CLAIMED = 4
_MOST_TRIED = 12
# A GPU is busy with the first, and a dozen processes can hold the second at once.
_WORTH_TIMING, _MOST_TIMED = 32 * MIB, 1536 * MIB
_CPU_SECONDS, _CPU_BYTES = 2e-3, 8 * MIB
_LONGEST_CALL, _LONGEST_CLAIMED = 0.25, 1  # seconds


@dataclass(frozen=True, eq=False)
class Probed:
    call: Call
    old: Probe
    new: Probe

    def reached(self, stage: str = "full") -> dict[str, bool]:
        if stage == "full" or not self.call.backward:
            return self.new.reached()
        return self.new.stages[stage == "backward"]


@dataclass(frozen=True, eq=False)
class CallRow(Probed):
    stage: str
    shape: Shape

    @property
    def reach(self) -> dict[str, bool]:
        return self.reached(self.stage)

    @property
    def fits_graph(self) -> bool:
        used = slice(1) if self.call.backward and self.stage == "forward" else slice(None)
        return not self.call.live and all(each.on_gpu and not any(each.waits[used]) for each in (self.old, self.new))


class Rows:
    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        checker: BaseAsReference,
        reference: Team,
        folders: Sequence[Path],
        result: Result,
    ) -> None:
        self.checker = checker
        self._plan = plan
        self._settings = settings
        self._teams = [checker.arms["old"], checker.arms["new"], reference]
        self._folders = folders
        self._result = result
        self._listed: dict[str, tuple[Call, dict[str, Any]]] = {}
        self._probed: dict[Call, Probed | None] = {}
        self._differing: list[CallRow] = []
        self._given: set[str] = set()
        self._on_base: Sequence[Call] = ()

    def choose(self, recordings: Sequence[Gathered]) -> tuple[list[CallRow], list[CallRow]]:
        """The rows that are only checked, and those that are timed too."""
        self._on_base = recordings[0].calls
        calls = _with_backward(recordings[-1].calls or recordings[0].calls)
        fitting = [call for call in calls if call.bytes <= _MOST_TIMED]
        if not fitting:
            fitting = [_shrunk(min(calls, key=lambda call: call.bytes))]
        tests, scripts = ([call for call in fitting if call.from_script == kind] for kind in (False, True))
        to_check = self._pick(sorted(tests or scripts, key=lambda call: call.bytes), _MOST_CHECKED if tests else 2)
        scripts.sort(key=lambda call: -call.bytes)
        real = [call for call in scripts if not self._plan.on_gpu or call.bytes >= _WORTH_TIMING / 32] or scripts
        to_time = self._pick(real, self._settings.rows, self._settings.wanted)
        seeds = self._pick(
            sorted(tests, key=lambda call: -call.bytes), _MOST_GROWN + 2 * (not to_time), self._settings.wanted
        )
        large = {seed: self._large(seed) for seed in seeds}
        self._probe([*to_check, *to_time, *large.values()])
        for call in self._for_missed_branches(fitting, [*to_time, *large.values()]):
            if call.from_script:
                to_time.append(call)
            else:
                to_check.append(call)
                large.setdefault(call, self._large(call))

        checked, scripted, grown = self._probe(to_check), self._probe(to_time), self._grow(large)
        timed = self._timed(scripted, self._probe(self._at_claimed_shapes([*scripted, *grown], real)), grown)
        timed_calls = [each.call for each, _ in timed]
        others = [*(each.call for each in checked), *timed_calls]
        only_checked = [
            self._row(each, "full" if each.call.backward else "forward", others)
            for each in checked
            if each.call.backward or each.call not in timed_calls
        ]
        also_timed = [self._row(each, stage, others) for each, stage in timed]
        self._publish()
        return only_checked, also_timed

    def check(self, row: CallRow) -> bool:
        """One call tells that a function's results differ."""
        if any(
            each.call.function == row.call.function and row.reach.keys() <= each.reach.keys()
            for each in self._differing
        ):
            return False
        known = len(self._result.accuracy), len(self._result.problems)
        name = row.shape[RECORDED]
        is_sound = len(self.checker.arms) == 2 and self.checker.check(row.shape)
        if known == (len(self._result.accuracy), len(self._result.problems)):
            self._result.pass_over(
                row.call.source, "unsteady", f"`{name}`: {self.checker.dropped.get(name)}", row.reach
            )
        self._differing += [row] * (len(self._result.problems) > known[1])
        return is_sound

    def variations(self, checked: Sequence[CallRow], timed: Sequence[CallRow]) -> tuple[list[list[Shape]], int]:
        """The varied shapes of a few calls, and how many of the first calls it takes to reach all that is reached."""

        def usable(rows: Sequence[CallRow]) -> list[CallRow]:
            return [row for row in rows if not row.call.live and (row.old.outputs or row.old.written)]

        def functions(row: CallRow) -> dict[object, float]:
            return dict.fromkeys(row.reached(), 1.0)

        small = sorted(usable(checked or timed), key=lambda row: row.call.bytes)
        chosen = choosing.pick(small, _MOST_VARIED, lambda row: choosing.traits(row.call, row.reached()), least=3)
        tried = {(row.call.function, f"{k}={v}") for row in (*checked, *timed) for k, v in row.call.options.items()}
        found = [[*self._other_options(row, tried), *self._varied(row)] for row in chosen]
        # Grown from a test's narrow rows, it would pass limits of the grid that have nothing to do with offsets.
        large = [row for row in usable(timed) if row.call.leading]
        large.sort(key=lambda row: (not row.call.backward, -row.call.bytes))
        huge = [self._resized(row, [variations.HUGE]) for row in choosing.pick(large, _MOST_VARIED, functions)]
        self._publish()
        return found + huge, len(choosing.pick(chosen, _MOST_VARIED - 1, functions))

    def _other_options(self, row: CallRow, tried: set[tuple[str, str]]) -> Iterator[Shape]:
        for option in row.call.other_options if not row.call.on_base else ():
            if (row.call.function, option) not in tried:
                tried.add((row.call.function, option))
                shape = self._whole(replace(row, call=replace(row.call, option=option), stage=""))
                yield {**shape, variations.KEY: variations.OTHER_OPTION.name}

    def _varied(self, row: CallRow) -> Iterator[Shape]:
        call = row.call
        yield from varied.same_size(self._whole(row), row.old.on_gpu, row.old.tunes or row.new.tunes, call.backward)
        yield from self._resized(row, [variations.DEGENERATE, variations.MANY_BLOCKS])
        others = (size for array in call.arrays for size in array.shape if size not in call.recorded_shape)
        own, more = (
            [size for size in dict.fromkeys(sizes) if size > 2 * LEAST_SIZE and call.can_move(size)]
            for sizes in (call.recorded_shape, others)
        )
        for size in (*own[-3:], *more[:2]):
            yield self._moved(row, variations.RAGGED, size, (call.sizes.get(size, size) * 3 // 4) | 1)

    def _resized(self, row: CallRow, wanted: Sequence[Variation]) -> list[Shape]:
        if not (leading := row.call.leading):
            return []
        return [
            self._moved(row, variation, leading, size)
            for variation, size in varied.other_sizes(row.call.sizes.get(leading, leading), row.old)
            # A linked size may grow with it.
            if variation in wanted and (size == 1 or 4 * row.call.with_size(leading, size).bytes < row.old.memory)
        ]

    def _moved(self, row: CallRow, variation: Variation, old: int, new: int) -> Shape:
        shape = self._whole(replace(row, call=row.call.with_size(old, new), stage=""))
        return {**shape, RESIZED: self._whole(row)[RECORDED], variations.KEY: variation.name}

    def _whole(self, row: CallRow) -> Shape:
        """With both passes, if it has two."""
        stage = "full" if row.call.backward else "forward"
        if row.stage == stage:
            return row.shape
        return self._define(row.call, stage, row.call.name(stage), row.old, row.new.atomics)

    def _pick(self, calls: Sequence[Call], count: int, wanted: Sequence[Sequence[int]] = ()) -> list[Call]:
        """A call that was cut off before its backward pass is taken to reach what its like did."""
        likely = {call.function: call.reached for call in calls if call.reached}
        return choosing.pick(
            calls, count, lambda call: choosing.traits(call, call.reached or likely.get(call.function, {}), wanted)
        )

    def _for_missed_branches(self, calls: Sequence[Call], to_time: Sequence[Call]) -> list[Call]:
        """The base cannot tell which calls will take a branch that the head adds, so more of them are tried."""

        def branches(call: Call) -> set[str]:
            probed = self._probed.get(call)
            return {name for name, ran in probed.reached().items() if ran} if probed else set()

        reached = {name for each in self._probed.values() if each for name in each.reached()}
        missed = reached.difference(*map(branches, to_time))
        if missed.difference(*map(branches, self._probed)):
            untried = [call for call in calls if call not in self._probed and not missed.isdisjoint(call.reached)]
            self._probe([*dict.fromkeys([*self._pick(untried, _MOST_TRIED), *untried])][:_MOST_TRIED])
        largest_first = sorted(calls, key=lambda call: -call.bytes)
        return choosing.pick(largest_first, 2, lambda call: dict.fromkeys(branches(call) & missed, 1.0))

    def _at_claimed_shapes(self, probed: Sequence[Probed], real: Sequence[Call]) -> list[Call]:
        """For each shape that no script has, the first call of each function that can be resized to it."""
        found: list[Call] = []
        for claimed in self._settings.claimed:
            if not any(same and not same.sizes for same in (call.at(claimed) for call in real)):
                moved = [
                    call
                    for each in probed
                    if (call := each.call.at(claimed)) and call.bytes <= _MOST_TIMED
                    if each.old.seconds * call.bytes < _LONGEST_CLAIMED * each.call.bytes
                ]
                found += choosing.pick(moved, 2, lambda call: dict.fromkeys(call.reached, 1.0))
        return found[:_MOST_CLAIMED]

    def _large(self, call: Call) -> Call:
        own = sum(array.bytes for array in call.arrays if not array.weight and call.leading in array.shape)
        is_small = self._plan.on_gpu and call.bytes < _WORTH_TIMING / 2
        return call.grown(_WORTH_TIMING / max(1, own)) if is_small else call

    def _grow(self, tries: Mapping[Call, Call]) -> list[Probed]:
        """Tests' sizes are too small to time. From its first try, each grows as far as the base allows in two more."""
        found: dict[Call, Probed] = {}
        for _ in range(3):
            self._probe([*tries.values()])
            again = {}
            for seed, call in tries.items():
                if each := self._probed[call]:
                    found[seed] = each
                if (factor := self._factor(each, call)) and (other := _scaled(seed, call, factor)).sizes != call.sizes:
                    again[seed] = other
            tries = again
        return list(found.values())

    def _factor(self, probed: Probed | None, call: Call) -> float | None:
        if not probed:
            return 1 / 16 if call.sizes else None
        if probed.old.seconds > _LONGEST_CALL and call.sizes:
            return _LONGEST_CALL / probed.old.seconds / 4
        if probed.old.on_gpu:
            return None
        factor = min(_CPU_SECONDS / max(probed.old.seconds, 1e-6), _CPU_BYTES / max(1, call.bytes), 256)
        return factor if factor > 1 else None

    def _timed(
        self, real: Sequence[Probed], claimed: Sequence[Probed], grown: Sequence[Probed]
    ) -> list[tuple[Probed, str]]:
        """A script's sizes are the real ones. A grown test joins them only for code that they do not reach."""
        settings = self._settings

        def rows(candidates: Sequence[Probed]) -> list[tuple[Probed, str]]:
            stages = ["forward", "backward", *["full"] * ("full" in settings.stages)]
            return [
                (each, stage)
                for each in candidates
                for stage in (stages if each.call.backward else stages[:1])
                if each.reached(stage)
            ]

        def traits(row: tuple[Probed, str]) -> dict[object, float]:
            each, stage = row
            weight = 1 if not settings.stages or stage in settings.stages else 0.4
            offered = choosing.traits(each.call, each.reached(stage), settings.wanted)
            return {(stage, trait): worth * weight for trait, worth in offered.items()}

        known = {pair for each, stage in rows(real) for pair in each.reached(stage).items()}
        known |= {(name, False) for name, _ in known}
        more = [(each, stage) for each, stage in rows(grown) if not real or each.reached(stage).items() - known]
        candidates = [*rows(claimed), *rows(real), *more]
        chosen = choosing.pick(candidates, settings.rows + min(_MOST_CLAIMED, len(settings.wanted)), traits)
        return sorted(chosen, key=lambda row: (row[0].call.title, [*STAGES].index(row[1]), row[0].call.bytes))

    def _probe(self, calls: Sequence[Call]) -> list[Probed]:
        """Those that both trees can make, and that reach the change on the head. No call is probed twice."""
        calls = list(dict.fromkeys(calls))
        if untried := [call for call in calls if call not in self._probed]:
            self._probed |= dict.fromkeys(untried) | self._probe_on_both(untried)
        return [probed for call in calls if (probed := self._probed[call])]

    def _probe_on_both(self, calls: Sequence[Call]) -> dict[Call, Probed]:
        shapes = [
            self._define(call, "backward" if call.backward else "forward", f"probe {len(self._listed)}")
            for call in calls
        ]
        self._publish()
        olds, news = self._on_each_side(shapes)
        found: dict[Call, Probed] = {}
        for call, shape, old, new in zip(calls, shapes, olds, news, strict=True):
            if isinstance(old, Failure):
                if other := self._other_way(call, old):
                    found.update((call, each) for each in self._probe([other]))
                elif not call.sizes:
                    cause = "new-call" if old.kind == "not-replayed" else "failed"
                    self._result.pass_over(call.source, cause, f"`{call.name('forward')}`: {old.message}", call.reached)
                continue
            if isinstance(new, Failure) and new.kind == "out-of-memory":  # perhaps only in the crowd
                (new,) = self._teams[1].spread([partial(probing.probe, self._plan, shape)])
            if isinstance(new, Failure):
                self._head_failed(call, old, new)
            elif new.reached():
                found[call] = Probed(call, old, new)
            elif old.reached():
                self._result.pass_over(call.source, "not-called", "", old.reached())
        return found

    def _on_each_side(self, shapes: Sequence[Shape]) -> list[list[Probe | Failure]]:
        old, new, reference = self._teams
        jobs = [partial(probing.probe, self._plan, shape) for shape in shapes]
        meanwhile = []
        if not self._probed:  # a first call imports its modules, which takes seconds, so all processes make one now
            jobs += jobs[:1] * (len(old.living()) - len(jobs))
            if self._plan.on_gpu:
                meanwhile = [partial(reference.spread, [lambda worker: worker.ask("expect", shape=shapes[0], seed=0)])]
        outcomes = together([partial(old.spread, jobs), partial(new.spread, jobs), *meanwhile])
        return [side[: len(shapes)] for side in outcomes[:2]]

    def _other_way(self, call: Call, failure: Failure) -> Call | None:
        if failure.kind == "not-replayed" and not call.on_base:
            layout = [(array.shape, array.dtype) for array in call.arrays]
            twins = [each for each in self._on_base if [(array.shape, array.dtype) for array in each.arrays] == layout]
            twin = max(
                twins,
                key=lambda each: (each.source == call.source, len(each.options.items() & call.options.items())),
                default=None,
            )
            return replace(call, on_base=twin.id) if twin and twin.id != call.id else None
        return replace(call, backward=False) if call.backward and failure.kind != "timeout" else None

    def _head_failed(self, call: Call, old: Probe, failure: Failure) -> None:
        """One call tells it, for that function and for every other that fails in the same words."""
        is_told = any(
            (each["shape"] or {}).get("call") == call.title or each["message"].endswith(failure.message)
            for each in self._result.problems
        )
        if old.reached() and not is_told:
            stage = "full" if call.backward else "forward"
            self.checker.head_failed(failure, self._define(call, stage, call.name(stage), old))
            self._publish()
        cause = "signature" if failure.kind == "not-replayed" else "head-failed"
        self._result.pass_over(call.source, cause, failure.message, old.reached())

    def _row(self, probed: Probed, stage: str, others: Sequence[Call]) -> CallRow:
        shape = self._define(probed.call, stage, probed.call.name(stage, others), probed.old, probed.new.atomics)
        return CallRow(probed.call, probed.old, probed.new, stage, shape)

    def _define(self, call: Call, stage: str, name: str, old: Probe | None = None, atomics: bool = False) -> Shape:
        """Tells the processes what a name means. What a call writes into its inputs is a result too, unless it is
        scratch space: a buffer that began empty, or one that a gradient replaces."""
        writes = []
        if old:
            own = [index for index in (old.overwritten if old.outputs else old.written) if index < len(call.arrays)]
            writes = [index for index in own if not (old.outputs and call.arrays[index].gradient)]
        entry = {
            "stage": stage,
            "sizes": call.sizes,
            "option": call.option,
            "writes": writes,
            "unordered": atomics or bool(old and old.atomics),
        }
        names = (name + f" #{number}" * (number > 1) for number in itertools.count(1))
        name = next(
            each
            for each in names
            if each not in self._listed or (self._listed[each][0].id, self._listed[each][1]) == (call.id, entry)
        )
        self._listed[name] = call, entry
        sizes = {key: call.sizes.get(size, size) for key, size in call.names.items()}
        facts = {
            "call": call.title,
            "pass": STAGES[stage] if call.backward else "",
            "sizes": written(call.shape),
            "dtype": call.dtype,
        }
        grown = {"resized from": written(call.recorded_shape)} if call.sizes else {}
        return {RECORDED: name, **sizes, **facts, "source": call.source, **grown}

    def _publish(self) -> None:
        """The supervisor only copies the calls' files. It never loads one."""
        for team in self._teams:
            listing = {
                name: {**entry, "call": call.id, "written as": (team.tree == "base" and call.on_base) or call.id}
                for name, (call, entry) in self._listed.items()
            }
            team.place.give(LISTING, json.dumps(listing).encode())
        for name in {
            name for call, _ in self._listed.values() for name in (call.id, call.on_base) if name
        } - self._given:
            self._given.add(name)
            content = next(path for folder in self._folders if (path := folder / name).exists()).read_bytes()
            for team in self._teams:
                team.place.give(name, content)


def _with_backward(calls: Sequence[Call]) -> list[Call]:
    """A script may be stopped before it gets to the backward pass of the sizes that it has shown."""
    differentiated = {call.function for call in calls if call.backward and call.reached}
    return [
        replace(call, backward=True)
        if call.function in differentiated and any(a.gradient for a in call.arrays)
        else call
        for call in calls
    ]


def _scaled(seed: Call, call: Call, factor: float) -> Call:
    return call.grown(factor) if factor > 1 else seed.grown(call.bytes * factor / max(1, seed.bytes))


def _shrunk(call: Call) -> Call:
    leading = call.leading
    return call.with_size(leading, max(1, leading * _MOST_TIMED // 2 // call.bytes)) if leading else call
