"""Pairs of pull requests that merge cleanly one at a time, but not one after the other."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from bot.audit.cache import Cache
from bot.audit.pull_review import PullReview, Spot
from bot.audit.result import PullConflict
from bot.audit.snapshot import Snapshot
from bot.audit.workers import Workers
from rules.stack import trial

_RIVALS_PER_SPOT = 8  # where everyone appends to one list, all pairs conflict, and a few of them say as much

Pair = tuple[int, int]


@dataclass(frozen=True)
class _Tried:
    paths: tuple[str, ...]


def find(
    snapshot: Snapshot,
    reviews: Mapping[int, PullReview],
    workers: Workers,
    kept: Cache,
    progress: Callable[[str], None],
) -> tuple[PullConflict, ...]:
    """Only those whose own lines touch are tried, with a real merge."""
    suspects: dict[Pair, set[str]] = defaultdict(set)
    for pair, path in _touching(snapshot, reviews):
        suspects[pair].add(path)
    if not suspects:
        return ()
    progress(f"Trying {len(suspects)} merge{'s' * (len(suspects) > 1)} between pull requests")
    with snapshot.repo.scratch() as scratch:

        @cache
        def landed(target: str, head: str) -> str:
            return trial.commit(scratch, trial.attempt(scratch, target, head)[0], target, head)

        def merge(target: str, first: str, second: str) -> _Tried:
            return _Tried(tuple(trial.attempt(scratch, landed(target, first), second)[1]))

        def tried(pair: Pair) -> PullConflict:
            first, second = (snapshot.open[number] for number in pair)
            commits = (snapshot.target(first).commit, first.head, second.head)
            paths = kept.through(_Tried, commits, lambda: merge(*commits)).paths
            return PullConflict(pair, tuple(path for path in paths if path in suspects[pair]))

        return tuple(conflict for conflict in workers.threads.map(tried, sorted(suspects)) if conflict.paths)


def _touching(snapshot: Snapshot, reviews: Mapping[int, PullReview]) -> Iterator[tuple[Pair, str]]:
    by_file: dict[tuple[str, str], list[tuple[Spot, int]]] = defaultdict(list)
    for number, review in reviews.items():
        inherited = {spot for lower in snapshot.below[number] for spot in reviews[lower].spots}
        for spot in set(review.spots) - inherited:
            by_file[snapshot.target(snapshot.open[number]).commit, spot.path].append((spot, number))
    for (_, path), spots in by_file.items():
        reaching: list[tuple[Spot, int]] = []
        for spot, number in sorted(spots):
            # Git also refuses to merge edits that lie right next to each other.
            reaching = [each for each in reaching if each[0].stop >= spot.start][-_RIVALS_PER_SPOT:]
            for _, other in reaching:
                if other != number and other not in snapshot.below[number] and number not in snapshot.below[other]:
                    yield (min(number, other), max(number, other)), path
            reaching.append((spot, number))
