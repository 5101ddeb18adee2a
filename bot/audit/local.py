"""What is audited, from a clone and a list of its pull requests."""

from collections.abc import Sequence

from bot.audit.snapshot import Snapshot, Target, landing_branches
from bot.gate.policy import Policy
from rules.git import Repository
from rules.pull_request import PullRequest
from rules.stack.index import PullRequestIndex
from rules.stack.position import branch_named


def read_snapshot(repo: Repository, base: str, prs: Sequence[PullRequest], policy: Policy) -> Snapshot:
    """Other branches are looked for beside `base`: with `origin/main` goes `origin/release`."""
    index = PullRequestIndex(prs)
    named = branch_named(base)
    branch = Target(named or index.usual_base, repo.resolve(base))
    prefixes = [base.removesuffix(named)] if named and named != base else []
    others = {}
    for name in landing_branches(index, besides=branch.name):
        refs = (f"{prefix}{name}" for prefix in (*prefixes, "refs/heads/", "refs/remotes/origin/"))
        if tip := next(filter(None, map(repo.find, refs)), None):
            others[name] = tip
    return Snapshot(repo, branch, policy, index, others)
