"""The stack rule: copies of other commits, dependencies, and the repository's conventions."""

from collections.abc import Sequence

from rules.change import Change
from rules.finding import NOT_ANALYSED, Finding, stable_id
from rules.git import GitError
from rules.pull_request import PullRequest
from rules.stack import conventions, dependencies, history
from rules.stack.history import Graph
from rules.stack.position import Position
from rules.stack.settings import StackSettings

MAX_COMMITS = 1000


def check(change: Change, position: Position, settings: StackSettings) -> list[Finding]:
    below = history.reach(position.commits, change.base)
    own = {commit: parents for commit, parents in position.commits.items() if commit not in below}
    findings = [
        *conventions.check_base(position, settings.allowed_bases),
        *conventions.check_trailers(change, history.without_merges(own), settings.required_trailers),
    ]
    try:
        findings += dependencies.check(change, position)
        heads = (finding.commit for finding in findings if finding.kind == "dependency-not-landed")
        unlanded = [pr for head in heads for pr in position.prs.with_head(head or "") if pr.state != "open"]
        return _duplicates(change, position, own, unlanded) + findings
    except GitError as error:
        return [*findings, _not_analysed(str(error), "Fetch the repository in full, and review again.")]


def _duplicates(change: Change, position: Position, own: Graph, unlanded: Sequence[PullRequest]) -> list[Finding]:
    commits = history.without_merges(own)
    if len(commits) > MAX_COMMITS:
        cause = f"the branch has {len(commits)} commits, and the limit is {MAX_COMMITS}"
        return [_not_analysed(cause, "Check that the base is the right branch, or split the pull request.")]
    if len(position.commits) == 1 and change.base == change.target and not position.prs:
        return []  # there is no other commit that it could be a copy of
    from rules.stack import copies  # slow to import

    if not (found := copies.find(change.repo, change.target, position, commits, unlanded)):
        return []
    from rules.stack import duplicate_findings  # slow to import

    return duplicate_findings.describe(change, position, own, found)


def _not_analysed(cause: str, remedy: str) -> Finding:
    message = f"Its commits were not compared with others: {cause}."
    return Finding(stable_id("S", NOT_ANALYSED), "policy", NOT_ANALYSED, "warning", message, remedy)
