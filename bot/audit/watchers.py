"""What drift is measured with: a benchmark of the policy, or recorded calls. Each says how to compare two commits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.audit.snapshot import Snapshot
from bot.gate import recording, suite
from rules.change import Change
from rules.changed.functions import ChangedFunction
from rules.diff import changed_files
from runners.job import Comparison
from runners.measurement import Row


@dataclass(frozen=True)
class Configured:
    task: Comparison

    def comparison(self, old: str, new: str) -> Comparison | None:
        return self.task

    def narrowed_to(self, row: Row) -> "Configured":
        benchmark = self.task.benchmark
        if not (benchmark.case and row.shape in benchmark.shapes):
            return self
        return Configured(replace(self.task, benchmark=replace(benchmark, shapes=(row.shape,))))

    def counterpart(self, row: Row, rows: Sequence[Row]) -> Row | None:
        return next((each for each in rows if each.name == row.name), None)


@dataclass(frozen=True)
class Recorded:
    """Each pair of commits has its own changed functions, and so its own calls."""

    snapshot: Snapshot
    only: frozenset[str] | None = None
    """The ids of the functions to find calls for, if not all that have changed."""
    sizes: tuple[int, ...] = ()
    """Those of the call to prefer."""

    def comparison(self, old: str, new: str) -> Comparison | None:
        """None where nothing that it watches has changed."""
        policy, tip = self.snapshot.policy, self.snapshot.branch.commit
        change = change_between(self.snapshot, old, new)
        configured = suite.assemble(change, change.files, policy, tip, ())
        functions = changed_between(self.snapshot, old, new)
        entry = recording.added(configured, change, change.files, functions, policy, tip, ()).trusted.get(
            recording.NAME
        )
        if not (entry and entry.due and (asked := entry.comparison.recording)):
            return None
        targets = tuple(name for name in asked.targets if self.only is None or name in self.only)
        asked = replace(asked, targets=targets, wanted=(self.sizes,) if self.sizes else ())
        return replace(entry.comparison, recording=asked) if targets else None

    def narrowed_to(self, row: Row) -> "Recorded":
        sizes = str(row.shape.get("resized from") or row.shape.get("sizes", "")).split("×")
        return Recorded(self.snapshot, frozenset(row.reached or ()), tuple(map(int, filter(str.isdigit, sizes))))

    def counterpart(self, row: Row, rows: Sequence[Row]) -> Row | None:
        """A test's sizes grow until the call is worth timing, so a row's name may differ from run to run."""
        alike = (each for each in rows if all(each.shape.get(key) == row.shape.get(key) for key in ("call", "pass")))
        return min(alike, key=lambda each: (each.name != row.name, each.speed.ratio), default=None)


Watcher = Configured | Recorded


def change_between(snapshot: Snapshot, old: str, new: str) -> Change:
    return Change(snapshot.repo, snapshot.branch.commit, old, new, "", changed_files(snapshot.repo, old, new))


def changed_between(snapshot: Snapshot, old: str, new: str) -> tuple[ChangedFunction, ...]:
    change = change_between(snapshot, old, new)
    return recording.changed(change, change.files, snapshot.policy)
