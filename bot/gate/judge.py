"""A claim's status, from every attempt on every GPU and benchmark that bears on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.gate.attempts import attempts_at
from bot.gate.cards import Cards
from bot.gate.experiments import Unverifiable, experiments
from bot.gate.outcome import Judgement
from bot.gate.readings import judged, read
from bot.gate.review import Review
from bot.gate.suite import Entry
from rules.claims.claim import Claim
from runners.job import Task
from runners.measurement import Measurement

# Where a claim must hold everywhere, the first of these decides; where one place is enough, the last.
_WORST_FIRST = ("refuted", "inconclusive", "not-run", "unverifiable", "reproduced")
_BEST_FIRST = ("reproduced", "not-run", "inconclusive", "refuted", "unverifiable")
# A second try cannot undo a refutation, and a run that went wrong undoes nothing.
_AMONG_ATTEMPTS = ("refuted", "reproduced", "unverifiable", "inconclusive")


def judge(
    claim: Claim, review: Review, entries: Mapping[str, Entry], done: Sequence[Measurement], cards: Cards
) -> Judgement:
    try:
        tasks = experiments(claim, review, entries)
    except Unverifiable as obstacle:
        return judged(claim, "unverifiable", str(obstacle))
    # A gain that names no benchmark may mean any of them; "no regression" and "correct" mean all.
    is_gain = claim.kind not in ("accuracy", "fix") and claim.ratio != 1
    on_each = [_on_named_cards(claim, task, review, done, cards) for task in tasks]
    judgement = _first(on_each, _BEST_FIRST if is_gain else _WORST_FIRST)
    if is_gain and judgement.claim.status == "refuted":  # it may mean a benchmark that nothing here can run
        return next((other for task, other in zip(tasks, on_each, strict=True) if cards.lacks(task.device)), judgement)
    return judgement


def _first(judgements: Sequence[Judgement], order: Sequence[str]) -> Judgement:
    return min(judgements, key=lambda judgement: order.index(judgement.claim.status))


def _on_named_cards(claim: Claim, task: Task, review: Review, done: Sequence[Measurement], cards: Cards) -> Judgement:
    needs_no_card = claim.kind == "fix" and task.device == "cpu"
    named: Sequence[str | None] = claim.hardware if claim.hardware and not needs_no_card else [None]
    judgement = _first([_on_card(claim, task, card, review, done, cards) for card in named], _WORST_FIRST)
    # A purpose holds for any GPU, unless its own sentence names one: a template's "Tested on" line does not confine it.
    is_open = claim.kind == "intent" and not any(card in claim.text for card in claim.hardware)
    if is_open and judgement.claim.status == "unverifiable" and not judgement.card:
        anywhere = _on_card(claim, task, None, review, done, cards)
        if anywhere.card:
            return replace(anywhere, reason=f"{anywhere.reason} It ran on {anywhere.card}.")
    return judgement


def _on_card(
    claim: Claim, task: Task, card: str | None, review: Review, done: Sequence[Measurement], cards: Cards
) -> Judgement:
    newest_first = [m for m in reversed(attempts_at(task, done, card)) if m.task.answers(task)]
    if newest_first:
        return _first([read(claim, task, m, review) for m in newest_first], _AMONG_ATTEMPTS)
    if not cards.lacks(task.device, card):
        what = "It has not been measured" if task.runs_as == "recording" else f"`{task.name}` has not been run"
        return replace(judged(claim, "not-run", f"{what}{f' on {card}' if card else ''}."), benchmark=task.name)
    if card and (other := cards.of_same_architecture(card, task.device)):
        return _on_a_like_gpu(_on_card(claim, task, other.name, review, done, cards), card)
    if card and task.device == "cpu":
        return judged(
            claim, "unverifiable", f"`{task.name}` runs on the CPU, not on {card}; add a benchmark that does."
        )
    if card:
        reason = f"No runner has this GPU ({card}); add one, or state the claim for a GPU that a runner has."
        return judged(claim, "unverifiable", reason)
    return judged(claim, "unverifiable", "No runner has a GPU; add one.")


def _on_a_like_gpu(judgement: Judgement, claimed: str) -> Judgement:
    if judgement.claim.status == "not-run":
        return judgement
    reason = f"{judgement.reason} No runner has the {claimed}, so it ran on a GPU of the same architecture"
    if judgement.claim.status == "reproduced":
        return replace(judgement, reason=f"{reason}.")
    unverifiable = replace(judgement.claim, status="unverifiable")
    return replace(judgement, claim=unverifiable, reason=f"{reason}, which cannot refute it.")
