"""Opens a change and puts it to the rules."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from bot.gate.outcome import Outcome, Verdict
from bot.gate.policy import POLICY_PATH, Policy, read_policy
from bot.gate.review import Subject
from rules import globs
from rules.change import Change
from rules.claims import check as claims_check
from rules.claims.claim import Claim
from rules.claims.read import read
from rules.diff import ChangedFile, changed_files
from rules.errors import InputError
from rules.finding import NOT_ANALYSED, Finding, stable_id
from rules.git import GitError, Repository
from rules.guards import check as guards
from rules.pull_request import PullRequest
from rules.stack import check as stack
from rules.stack.position import Position, locate

_POLICY_FILES = {POLICY_PATH, ".github/kernelgate.yaml"}


class PolicyError(InputError):
    """The trusted branch's policy does not load."""


def policy_for(repo: Repository, trusted: str, head: str, default: Policy | None = None) -> Policy:
    """The policy at `trusted`. If that is broken, a change that only repairs it is judged by the defaults."""
    try:
        return read_policy(repo, trusted, default)
    except GitError:
        raise
    except InputError as error:
        changed = {path for file in changed_files(repo, repo.merge_base(trusted, head), head) for path in file.paths}
        if changed & _POLICY_FILES and changed <= {*_POLICY_FILES, ".github/kernelgate.schema.json"}:
            with suppress(InputError):
                read_policy(repo, head)
                return Policy(approve="never")
        raise PolicyError(str(error)) from None


def has_trusted_author(pull: PullRequest, policy: Policy) -> bool:
    """A pull request can be opened from somebody else's fork, whose owner then decides what it holds."""
    trusted = {login.lower().removeprefix("@") for login in policy.trusted_authors}
    return all((login or "").lower() in trusted for login in (pull.author, *[pull.head_owner] * pull.from_fork))


def open_change(repo: Repository, subject: Subject, policy: Policy) -> tuple[Change, Position, tuple[ChangedFile, ...]]:
    """The change, its place in a stack, and its files with the ignored ones."""
    target, head = repo.resolve(subject.target), repo.resolve(subject.head)
    description = subject.description and subject.description.replace("\r\n", "\n")
    if description is None:
        description = _commit_messages(repo, target, head)
    position = locate(repo, target, head, description, subject.prs, subject.number, subject.target_name)
    if subject.description is None and position.parents:
        description = _commit_messages(repo, position.base, head)
    files = changed_files(repo, position.base, head)
    # A file that is moved into or out of an ignored folder is still reviewed.
    kept = tuple(file for file in files if not all(globs.matches(path, policy.ignore) for path in file.paths))
    return Change(repo, target, position.base, head, description, kept), position, files


def _commit_messages(repo: Repository, base: str, head: str) -> str:
    messages = repo.run("rev-list", "--reverse", "--no-merges", "--no-commit-header", "--format=%B", f"{base}..{head}")
    return messages.decode(errors="replace")


def check_code(change: Change, position: Position, policy: Policy) -> list[Finding]:
    return [*guards.check(change, policy.guards), *stack.check(change, position, policy.policy)]


def read_claims(description: str, policy: Policy) -> tuple[tuple[Claim, ...], list[Finding]]:
    try:
        claims = read(description)
    except InputError as error:
        message, remedy = f"The description's claims could not be read: {error}", "Edit the description."
        return (), [Finding(stable_id("C", NOT_ANALYSED), "claims", NOT_ANALYSED, "warning", message, remedy)]
    return claims, claims_check.check(description, claims, policy.claims)


def check_parents(repo: Repository, subject: Subject, position: Position, policy: Policy) -> Iterator[Finding]:
    """A parent's commits are no part of this change, yet merging it would bring them in."""
    for parent in position.parents:
        verdict = subject.parent_verdicts.get(parent.number) or _static_verdict(repo, subject, parent, policy)
        if verdict != "pass":
            yield Finding(
                parent_finding_id(parent.number, verdict),
                "stack",
                f"{verdict}-parent",
                "blocking" if verdict == "blocked" else "warning",
                f"Merging this would bring in the commits of #{parent.number}, which is {verdict}.",
                f"Clear or land #{parent.number} first, or rebase this branch so that it does not hold those commits.",
            )


def parent_finding_id(number: int, verdict: str) -> str:
    return stable_id("S", f"{verdict}-parent", number)


def verdict_for_children(outcome: Outcome) -> Verdict:
    """A parent that could merge as it is, and has no unchecked claim, holds nobody up."""
    unchecked = any(j.claim.status != "reproduced" and not outcome.waiver(j.claim.id) for j in outcome.claims)
    return "pass" if outcome.neutral and not unchecked else outcome.verdict


def _static_verdict(repo: Repository, subject: Subject, parent: PullRequest, policy: Policy) -> Verdict:
    """The whole gate on the parent alone. Those below it are the child's parents too, so they count as passed."""
    from bot.gate import gate  # which imports this module

    passed = {pr.number: "pass" for pr in subject.prs}
    own = replace(subject, head=parent.head, description=parent.description, number=parent.number)
    return verdict_for_children(
        gate.conclude(gate.review(repo, replace(own, previous=None, parent_verdicts=passed), policy), ())
    )


def check_force_push(change: Change, subject: Subject, policy: Policy) -> list[Finding]:
    if subject.previous is None:
        return []
    from rules.guards.additions import vanished  # slow to import

    previous, _, _ = open_change(change.repo, replace(subject, head=subject.previous), policy)
    return vanished(previous, change, policy.guards)
