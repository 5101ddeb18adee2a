"""One pull request guards a function that another changes, so the guard should land first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bot.audit.pull_review import PullReview
from bot.audit.snapshot import Snapshot
from rules.finding import Finding, stable_id
from rules.guards.additions import Addition
from rules.stack.words import code, listed

# A new assertion in a test protects no running code.
_PROTECTIVE = {
    "launch-check": "a launch check",
    "api-check": "an error check",
    "refusal": "a refusal",
    "bounds-guard": "a bounds guard",
    "barrier": "a barrier",
}


@dataclass(frozen=True)
class Need:
    first: int
    then: int
    guard: Addition


def needs(snapshot: Snapshot, reviews: Mapping[int, PullReview]) -> Iterator[Need]:
    changers: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, review in sorted(reviews.items()):
        for function in review.functions:
            changers[function].append(number)
    for first, review in sorted(reviews.items()):
        for guard in (added for added in review.guards if added.kind in _PROTECTIVE):
            for then in changers[guard.path, guard.function]:
                has_it = any(_is_same(guard, other) for other in reviews[then].guards)
                apart = first not in snapshot.below[then] and then not in snapshot.below[first]
                if (
                    apart
                    and not has_it
                    and snapshot.target(snapshot.open[first]) == snapshot.target(snapshot.open[then])
                ):
                    yield Need(first, then, guard)


def _is_same(one: Addition, other: Addition) -> bool:
    return (one.path, one.function, one.text.split()) == (other.path, other.function, other.text.split())


def findings(met: Sequence[Need]) -> Iterator[Finding]:
    """One for each function that a pull request guards."""
    by_function: dict[tuple[int, str, str], list[Need]] = defaultdict(list)
    for need in met:
        by_function[need.first, need.guard.path, need.guard.function].append(need)
    for (first, path, function), alike in by_function.items():
        others = list(dict.fromkeys(f"#{need.then}" for need in alike))
        yield Finding(
            stable_id("A", "land-first", first, path, function),
            "stack",
            "land-first",
            "warning",
            f"#{first} adds {_PROTECTIVE[alike[0].guard.kind]} to {code(function)}, which {listed(others)} "
            f"change{'s' * (len(others) == 1)}. In the other order, the changed code ships without it.",
            f"Land #{first} before or with {listed(others)}.",
            path=path,
            line=alike[0].guard.line,
            side="head",
            evidence=tuple(dict.fromkeys(need.guard.text for need in alike))[:3],
        )
