"""All that the audit needs to know of one open pull request: the gate's verdict, and where its own work lies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from bot.audit.records import Known
from bot.audit.snapshot import Snapshot
from bot.gate import gate, static
from bot.gate.outcome import Outcome, Verdict
from bot.gate.review import Review, Subject
from bot.gate.verdict import decide
from rules.change import Change
from rules.diff import changed_files, hunks
from rules.errors import InputError
from rules.finding import NOT_ANALYSED, Finding, stable_id
from rules.guards import additions
from rules.guards.additions import Addition
from rules.guards.vocabulary import is_test_file
from rules.pull_request import PullRequest
from rules.stack import history, trial
from rules.stack.words import counted

FAULTS_OF_OTHERS = ("blocked-parent", "pending-parent", "dependency-not-landed")
_END = 2**31
_FUNCTIONS_OF_A_FIX = 5  # the refusals of a wider change are about its own new cases, which no other can reach


class Spot(NamedTuple):
    """Lines of the target that merging a pull request replaces with `length` others."""

    path: str
    start: int
    stop: int
    length: int


@dataclass(frozen=True)
class PullReview:
    verdict: Verdict
    findings: tuple[Finding, ...]
    analysed: bool = True
    for_children: Verdict = "pending"
    held: bool = False
    """It would wait for a measurement or a person's look even if its parents had passed."""
    unchecked: str = ""
    waived: tuple[str, ...] = ()
    refuted: bool = False
    superseded: bool = False
    """Each of its own commits is a copy."""
    conflicts: tuple[str, ...] = ()
    """The files in which it conflicts with its target."""
    spots: tuple[Spot, ...] = ()
    functions: tuple[tuple[str, str], ...] = ()
    """The path and name of each existing function that its own work changes, tests aside."""
    guards: tuple[Addition, ...] = ()
    """The checks that it adds to them. Nobody waits for what cannot be merged, so such a one lists none."""

    @property
    def standing(self) -> list[Finding]:
        """The findings that are not waived."""
        return [finding for finding in self.findings if finding.id not in self.waived]


def not_analysed(what: str, cause: Exception) -> Finding:
    message, remedy = f"{what} could not be analysed: {cause}.", "Fix the cause, or review it by hand."
    return Finding(stable_id("P", NOT_ANALYSED), "policy", NOT_ANALYSED, "warning", message, remedy)


def failed(cause: Exception) -> PullReview:
    return PullReview("pending", (not_analysed("This pull request", cause),), analysed=False)


def review_pull(snapshot: Snapshot, pr: PullRequest, known: Known, parent_verdicts: Mapping[int, str]) -> PullReview:
    if not snapshot.repo.find(pr.head):
        raise InputError(f"its head {pr.head[:10]} is not in the clone; run `git fetch origin pull/{pr.number}/head`")
    target = snapshot.target(pr)
    subject = Subject(
        target.commit,
        pr.head,
        pr.description,
        snapshot.prs,
        pr.number,
        target.name,
        trusted=snapshot.branch.commit,
        parent_verdicts=parent_verdicts,
    )
    reviewed = gate.review(snapshot.repo, subject, snapshot.policy)
    change = reviewed.change
    measurements = None if known.measurements is None else known.measurements.get(_trees(change), ())
    outcome = gate.conclude(reviewed, measurements, known.cards, known.record)
    own = _own_work(snapshot, change, outcome)
    own = own and replace(own, files=tuple(file for file in own.files if not is_test_file(file.path)))
    conflicts, spots = _merged(change)
    functions = additions.changed_functions(own, snapshot.policy.guards) if own else frozenset()
    guards: tuple[Addition, ...] = ()
    if own and functions and not conflicts and not pr.draft:
        guards = additions.added(own, snapshot.policy.guards, refusals=len(functions) <= _FUNCTIONS_OF_A_FIX)
    return PullReview(
        outcome.verdict,
        (*outcome.findings, *outcome.unmeasured),
        for_children=static.verdict_for_children(outcome),
        held=_is_held(outcome, snapshot),
        unchecked=_unchecked(reviewed, outcome),
        waived=tuple(waiver.id for waiver in outcome.waivers),
        refuted=any(not outcome.waiver(judgement.claim.id) for judgement in outcome.refuted),
        superseded=own is None,
        conflicts=conflicts,
        spots=spots,
        functions=tuple(sorted(functions)),
        guards=guards,
    )


def _unchecked(reviewed: Review, outcome: Outcome) -> str:
    if claims := sum(judgement.claim.status != "reproduced" for judgement in outcome.claims):
        return counted(claims, "claim")
    is_unrun = not outcome.measurements and any(function.is_kernel for function in reviewed.functions)
    return "its changed code" if outcome.unmeasured or outcome.neutral or is_unrun else ""


def _is_held(outcome: Outcome, snapshot: Snapshot) -> bool:
    findings = [f for f in outcome.findings if not outcome.waiver(f.id) and f.kind not in FAULTS_OF_OTHERS]
    claims = [judgement for judgement in outcome.claims if not outcome.waiver(judgement.claim.id)]
    alone = decide(findings, claims, [f for f in outcome.unmeasured if not outcome.waiver(f.id)], snapshot.policy)
    return alone.verdict == "pending" and not alone.neutral


def _trees(change: Change) -> str:
    return "..".join(change.repo.text("rev-parse", f"{change.base}^{{tree}}", f"{change.head}^{{tree}}").split())


def _own_work(snapshot: Snapshot, change: Change, outcome: Outcome) -> Change | None:
    """Without the copies and closed pull requests that it starts with. None if nothing else is in it."""
    held = snapshot.prs.open_commits(snapshot.repo, change.target).graph
    own = history.reach(held, change.head) - history.reach(held, change.base)
    graph = {commit: parents for commit, parents in held.items() if commit in own}
    commits = history.without_merges(graph)
    copies = {finding.commit for finding in outcome.findings if finding.kind == "duplicate-commit"}
    if commits and copies.issuperset(commits):
        return None
    start = change.base
    for commit in commits[:-1] if len(commits) == len(graph) else ():  # past a merge, the diff would hold others' work
        if snapshot.prs.with_head(commit) or (commit in copies and graph[commit] == (start,)):
            start = commit
    if start == change.base:
        return change
    reviewed = {file.path for file in change.files}
    files = tuple(file for file in changed_files(snapshot.repo, start, change.head) if file.path in reviewed)
    return replace(change, base=start, files=files)


def _merged(change: Change) -> tuple[tuple[str, ...], tuple[Spot, ...]]:
    """Counting lines in the target makes pull requests comparable, wherever each of them forked."""
    with change.repo.scratch() as scratch:
        tree, conflicts = trial.attempt(scratch, change.target, change.head)
        if conflicts:
            return tuple(conflicts), ()
        files = changed_files(scratch, change.target, tree)
        edited = [file for file in files if file.old and file.new and len(file.paths) == 1]
        whole = (Spot(path, 0, _END, 0) for file in {*files} - {*edited} for path in file.paths)
        parts = [
            Spot(file.path, hunk.old.start, hunk.old.stop, len(hunk.new))
            for file, found in hunks(scratch, change.target, tree, edited).items()
            for hunk in found
        ]
    return (), tuple(sorted((*whole, *parts)))
