"""What must be measured, as one job for each GPU."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.gate import recording
from bot.gate.attempts import attempts_at, has_result
from bot.gate.cards import Cards
from bot.gate.experiments import Unverifiable, experiments, regression_limit
from bot.gate.review import Review
from bot.gate.suite import Entry
from rules.errors import InputError
from runners.job import Goal, Job, Task
from runners.measurement import Measurement

MAX_TASKS = 32  # in one run; the description has a say in them, and it is untrusted


@dataclass(frozen=True)
class Request:
    benchmarks: tuple[str, ...] = ()
    """Run these, due or not, and no others."""
    card: str | None = None
    """Where to run what no claim ties to a GPU."""
    supplied: bool = False
    """Run the change's own version of the benchmarks that it adds or edits."""
    again: bool = False
    """Also repeat what already has a result."""


def plan(review: Review, cards: Cards, request: Request, done: Sequence[Measurement] = ()) -> tuple[Job, ...]:
    """`done` is every earlier measurement of the same two trees."""
    entries = recording.up_to_date(review, _entries(review, request), done)
    chosen_card = _requested_card(cards, request)
    wanted = list(_for_claims(review, entries, cards, request, chosen_card))
    for name, entry in entries.items():
        if not entry.missing and (name in request.benchmarks if request.benchmarks else entry.due):
            slowest = regression_limit(entry.comparison, review.policy.thresholds)
            check = replace(entry.comparison, goals=(Goal(slowest, "each"),))
            wanted.append((chosen_card if _wants_gpu(check) else None, check))

    waiting = []
    for card, task in _merged(wanted):
        earlier = attempts_at(task, done, card)
        answered = any(m.task.answers(task) and has_result(m) for m in earlier)
        if (request.again or not answered) and not cards.lacks(task.device):
            waiting.append((len(earlier), card, task))
    # What the limit cuts off comes first in the next run, and the regression checks first in this one.
    waiting.sort(key=lambda entry: (entry[0], not entry[2].is_of_change))
    by_card: dict[str | None, list[Task]] = {}
    for attempts, card, task in waiting[:MAX_TASKS]:
        by_card.setdefault(card, []).append(task.numbered(attempts + 1))
    base, head = review.change.base, review.change.head
    return tuple(Job(base, head, tuple(tasks), card, review.trusted) for card, tasks in by_card.items())


def carry_out(
    review: Review, cards: Cards, request: Request, run: Callable[[Job], Sequence[Measurement]]
) -> list[Measurement]:
    """Plans and runs until all has been tried once: a plan has a limit, and recording covers what cases leave."""
    done: list[Measurement] = []
    while True:
        jobs = plan(review, cards, request, done)
        fresh = [replace(job, tasks=tuple(t for t in job.tasks if not _was_tried(t, job.card, done))) for job in jobs]
        if not any(job.tasks for job in fresh):
            return done
        done += [measurement for job in fresh if job.tasks for measurement in run(job)]


def _was_tried(task: Task, card: str | None, done: Sequence[Measurement]) -> bool:
    return any(m.task.answers(task) and (not card or not m.card or m.card.name == card) for m in done)


def _wants_gpu(task: Task) -> bool:
    return task.device != "cpu"


def _entries(review: Review, request: Request) -> Mapping[str, Entry]:
    suite = review.suite
    for name in request.benchmarks:
        if name not in suite.trusted and name not in suite.supplied:
            known = ", ".join({**suite.trusted, **suite.supplied}) or "none"
            raise InputError(f"there is no benchmark {name!r}; the policy has: {known}")
    only_supplied = {name for name in request.benchmarks if name not in suite.trusted}
    return {**suite.trusted, **{n: e for n, e in suite.supplied.items() if request.supplied or n in only_supplied}}


def _requested_card(cards: Cards, request: Request) -> str | None:
    if request.card is None:
        return None
    if card := cards.find(request.card, "cuda") or cards.find(request.card, "cpu"):
        return card.name if card.is_gpu else None
    known = ", ".join(dict.fromkeys(card.name for card in cards.known)) or "none"
    raise InputError(f"no runner has a GPU that matches {request.card!r}; the runners report: {known}")


def _for_claims(
    review: Review, entries: Mapping[str, Entry], cards: Cards, request: Request, chosen_card: str | None
) -> Iterator[tuple[str | None, Task]]:
    for claim in review.claims:
        with suppress(Unverifiable):  # the judgement says why
            for task in experiments(claim, review, entries):
                if request.benchmarks and task.name not in request.benchmarks:
                    continue
                if not claim.hardware or (claim.kind == "fix" and not _wants_gpu(task)):
                    yield (chosen_card if _wants_gpu(task) else None), task
                    continue
                found = (
                    cards.find(name, task.device) or cards.of_same_architecture(name, task.device)
                    for name in claim.hardware
                )
                yield from ((card.name, task) for card in found if card)


def _merged(wanted: Sequence[tuple[str | None, Task]]) -> list[tuple[str | None, Task]]:
    """One task for each experiment and GPU. A task that may run anywhere joins its twin on a named GPU."""
    merged: list[tuple[str | None, Task]] = []
    for card, task in sorted(wanted, key=lambda pair: pair[0] is None):
        twins = [
            i for i, (on, other) in enumerate(merged) if card in (on, None) and task.experiment == other.experiment
        ]
        for index in twins:
            merged[index] = merged[index][0], merged[index][1].joined(task)
        if not twins:
            merged.append((card, task))
    return merged
