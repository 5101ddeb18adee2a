"""The rebase that rids a branch of its copies, tried before it is recommended."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rules.change import Change
from rules.git import GitError
from rules.pull_request import PullRequest
from rules.stack import history, trial
from rules.stack.copies import Copy
from rules.stack.history import Graph
from rules.stack.position import Position
from rules.stack.trial import CherryPicks, Conflict
from rules.stack.words import code, counted, listed, shas


@dataclass(frozen=True)
class Remedy:
    as_it_stands: str
    """What merging without it would give."""
    advice: str
    commands: tuple[str, ...]


@dataclass(frozen=True)
class _Footing:
    """What the wanted commits are put on."""

    commit: str
    ref: str
    words: str


def work_out(change: Change, position: Position, own: Graph, copies: Sequence[Copy]) -> Remedy:
    dropped = {patch.commit for copy in copies for patch in copy.match.copies}
    holders = sorted({copy.place for copy in copies if isinstance(copy.place, PullRequest)}, key=lambda pr: pr.number)
    footing = _footing(change, position, holders)
    wanted = [commit for commit in history.without_merges(own) if commit not in dropped]
    if holders:  # the other pull request may hold some of these very commits
        lacking = history.graph(change.repo, [change.head], [footing.commit])
        wanted = [commit for commit in wanted if commit in lacking]
    as_it_stands, outcome = "", ""
    try:
        with change.repo.scratch() as scratch:
            against = footing if holders else _target(change, position)
            as_it_stands = _as_it_stands(against, trial.conflicts(scratch, against.commit, change.head))
            replay = trial.replay(scratch, footing.commit, wanted)
            wanted = [commit for commit in wanted if commit not in replay.empty]
            outcome = _outcome(replay)
    except GitError as error:
        outcome = f"This was not tried, because {error}."

    drop = f"Drop {shas(commit for commit in own if commit in dropped)}."
    if not wanted:
        closing = "" if any(copy.match.only_in_copies for copy in copies) else ", so the pull request can be closed"
        return Remedy(as_it_stands, f"{drop} No other work is left{closing}.", ())
    advice = [drop, f"Still wanted: {shas(wanted)}, to be rebased onto {footing.words}.", outcome]
    if len(history.without_merges(own)) < len(own):
        advice.append("The rebase leaves out the merge commits, and any edits that were made in them.")
    if holders:
        advice.append(f"Say in the description that it depends on {listed(f'#{pr.number}' for pr in holders)}.")
    return Remedy(as_it_stands, " ".join(advice), _commands(own, wanted, footing.ref, _branch(change, position)))


def _target(change: Change, position: Position) -> _Footing:
    name = position.target_name
    if name and not name.startswith("-"):
        return _Footing(change.target, name, f"{code(name)} at {shas([change.target])}")
    return _Footing(change.target, change.target, shas([change.target]))


def _footing(change: Change, position: Position, holders: Sequence[PullRequest]) -> _Footing:
    if holders:
        top = max(holders, key=lambda pr: len(history.graph(change.repo, [pr.head], [change.target])))
        return _Footing(top.head, top.head, f"the head of #{top.number}, {shas([top.head])}")
    if change.base in position.commits:
        return _Footing(change.base, change.base, f"its parent pull request at {shas([change.base])}")
    return _target(change, position)


def _branch(change: Change, position: Position) -> str | None:
    """The name of the branch under review, if that is beyond doubt."""
    names = change.repo.text("for-each-ref", "--format=%(refname:lstrip=2)", "--points-at", change.head, "refs/heads")
    local = names.split()
    name = local[0] if len(local) == 1 else position.pr.head_ref if position.pr else None
    return name if name and not name.startswith("-") else None


def _commands(own: Graph, wanted: Sequence[str], onto: str, branch: str | None) -> tuple[str, ...]:
    tail = [*own][-len(wanted) :]
    if tail == list(wanted) and all(own[commit] == (parent,) for parent, commit in pairwise(tail)):
        commands = [["rebase", "--onto", onto, own[wanted[0]][0][:12], *filter(None, [branch])]]
    else:
        start = ["switch", "--no-track", "-C", branch, onto] if branch else ["reset", "--keep", onto]
        commands = [start, ["cherry-pick", *(commit[:12] for commit in wanted)]]
    return tuple(shlex.join(["git", *command]) for command in commands)


def _as_it_stands(against: _Footing, conflicts: Sequence[Conflict]) -> str:
    if not conflicts:
        return f"As it stands, it merges with {against.words} without conflicts, but brings the same work twice."
    return (
        f"As it stands, merging it with {against.words} conflicts in {_described(conflicts)}. "
        "A resolution by hand can compile and still lose a check."
    )


def _outcome(replay: CherryPicks) -> str:
    if not replay.stopped_at:
        return "In a trial, that applies cleanly."
    return f"In a trial, that stops at {shas([replay.stopped_at])} on a conflict in {_described(replay.conflicts)}."


def _described(conflicts: Sequence[Conflict]) -> str:
    worst_first = sorted(conflicts, key=lambda conflict: -conflict.hunks)
    details = (f"{c.kind}, {counted(c.hunks, 'hunk')}" if c.hunks else c.kind for c in worst_first)
    return listed(f"{code(c.path)} ({detail})" for c, detail in zip(worst_first, details, strict=True))
