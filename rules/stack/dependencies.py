"""Findings about the pull requests that must land first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rules.change import Change
from rules.finding import NOT_ANALYSED, Finding, Severity, stable_id
from rules.pull_request import PullRequest
from rules.stack.position import Position
from rules.stack.words import code, listed


def check(change: Change, position: Position) -> Iterator[Finding]:
    waiting: list[PullRequest] = []
    for dependency, through in position.prs.paths_down(position.dependencies):
        other = dependency.pr
        if other and other == position.pr:
            yield _cycle(other.number, through)
        elif other and other.state == "open":
            waiting.append(other)
        elif other:
            yield from _not_landed(change, position, other, through)
    if unknown := [dependency.reference for dependency in position.dependencies if not dependency.pr]:
        yield _unknown(position, [str(reference) for reference in unknown])
    if waiting:
        yield _open(change, position, waiting)
    if undeclared := [parent for parent in position.parents if parent not in waiting]:
        yield _undeclared(undeclared)


def _finding(kind: str, severity: Severity, about: object, message: str, remedy: str, *paste: str) -> Finding:
    return Finding(stable_id("S", kind, about), "stack", kind, severity, message, remedy, paste=paste)


def _numbers(prs: Sequence[PullRequest]) -> str:
    return listed(f"#{pr.number}" for pr in prs)


def _cycle(number: int, through: Sequence[int]) -> Finding:
    loop = " → ".join(f"#{step}" for step in (number, *through, number))
    message = f"Its dependencies form a cycle, {loop}, so none of them can land first."
    remedy = "Remove the dependency that is not real, or combine the pull requests."
    return _finding("dependency-cycle", "blocking", sorted(through), message, remedy)


def _not_landed(change: Change, position: Position, other: PullRequest, through: Sequence[int]) -> Iterator[Finding]:
    from rules.stack import landed  # slow to import

    landing = landed.find(change.repo, position.prs, other, change.target)
    depends = f"It depends{f', through #{through[-1]},' if through else ''} on #{other.number}"
    if landing.landed is None:
        message = f"{depends}, which was merged into {code(other.base_ref)} and whose commits are not in this clone."
        remedy = "Fetch them and review again, so that its work can be looked for on the base."
        fetch = f"git fetch origin refs/pull/{other.number}/head"
        if other.base_ref == (position.landing_branch or position.prs.usual_base):
            yield _finding("dependency-unknown", "warning", other.number, message, remedy, fetch)
        else:
            yield replace(_finding(NOT_ANALYSED, "warning", other.number, message, remedy, fetch), rule="policy")
    elif landing.landed is False:
        if other.state == "closed":
            message = f"{depends}, which was closed without landing."
        else:
            message = (
                f"{depends}, which is marked as merged into {code(other.base_ref)}, but its work is not on the base."
            )
        if landing.absent:
            message += f" Absent from the base: {listed(map(code, landing.absent))}."
        remedy = f"Get the work of #{other.number} onto the base, or remove the dependency if it is no longer needed."
        yield replace(_finding("dependency-not-landed", "blocking", other.number, message, remedy), commit=other.head)


def _unknown(position: Position, names: Sequence[str]) -> Finding:
    if position.prs:
        message = f"It depends on {listed(names)}, which the list of this repository's pull requests lacks."
        remedy = "Check the number, and that it lands first. `gh pr list` needs `--state all` and a high `--limit`."
    else:
        message = f"It depends on {listed(names)}. Without a list of pull requests, that was not checked."
        remedy = "Pass `--prs` with what `gh pr list --state all --json …` prints."
    return _finding("dependency-unknown", "warning" if position.prs else "note", names, message, remedy)


def _open(change: Change, position: Position, waiting: Sequence[PullRequest]) -> Finding:
    order = _landing_order(position, waiting)
    message = f"It depends on {_numbers(order)}, still open{', and to land in that order' if order[1:] else ''}."
    merged_in = [other for other in order if other.head in position.commits]
    # Where the target is a parent's own branch, its commits are in place already.
    lacking = [o for o in order if o not in position.parents and not change.repo.is_ancestor(o.head, change.target)]
    remedy = f"Land {_numbers(order)} first."
    if change.base in position.commits:
        message += f" Only the work on top of #{position.parents[0].number} is reviewed here."
    elif merged_in:
        message += f" The commits of {_numbers(merged_in)} are reviewed here too, as this branch has merged other work."
    if lacking:
        message += f" This branch is not built on the current head of {_numbers(lacking)}."
        remedy = f"Land {_numbers(order)} first, and rebase."
    numbers = sorted(other.number for other in order)
    return _finding("dependency-open", "warning" if lacking else "note", numbers, message, remedy)


def _landing_order(position: Position, waiting: Sequence[PullRequest]) -> list[PullRequest]:
    """Each after all that it needs, since whatever needs another also needs all that the other does."""
    index = position.prs
    needs = {pr.number: len(list(index.paths_down(index.dependencies(pr)))) for pr in waiting}
    return sorted(waiting, key=lambda pr: (needs[pr.number], -waiting.index(pr)))


def _undeclared(parents: Sequence[PullRequest]) -> Finding:
    message = f"It holds the commits of {_numbers(parents[::-1])}, still open, and merging it would land them too."
    line = f"Depends on {', '.join(f'#{parent.number}' for parent in parents[::-1])}"
    remedy = "Say so in the description, or rebase without them."
    return _finding("dependency-undeclared", "warning", sorted(p.number for p in parents), message, remedy, line)
