"""Where a repository lets a change land, and what it must carry."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from rules.change import Change
from rules.finding import Finding, Severity, stable_id
from rules.patterns import lazy
from rules.stack import history
from rules.stack.position import Position
from rules.stack.words import code, shas

_STAGING = lazy(r"(?:stage|staging|integration|te?mp)(?:[-/_]|$)", re.I)


def check_base(position: Position, allowed: Sequence[str]) -> Iterator[Finding]:
    pr, branch = position.pr, position.landing_branch
    owner = position.prs.owner_of_base(pr) if pr else None
    severity: Severity = "blocking" if allowed else "warning"
    if pr and owner and owner.state != "open" and not _is_allowed(pr.base_ref, allowed):
        branch, why = pr.base_ref, f"the branch of #{owner.number}, which is {owner.state}"
    elif branch and allowed and not _is_allowed(branch, allowed):
        why = "which the policy's `allowed_bases` does not list"
    elif branch and not allowed and _STAGING.match(branch):
        why = "which by its name is a staging branch"
    else:
        return
    yield Finding(
        id=stable_id("S", "staging-base", branch),
        rule="stack",
        kind="staging-base",
        severity=severity,
        message=f"It would land on {code(branch)}, {why}. It can be marked merged there and never reach the trunk.",
        remedy=f"Rebase it and change its base to {' or '.join(map(code, allowed)) or 'the default branch'}.",
    )


def _is_allowed(branch: str, allowed: Sequence[str]) -> bool:
    return any(fnmatchcase(branch, pattern) for pattern in allowed)


def check_trailers(change: Change, commits: Sequence[str], required: Sequence[str]) -> Iterator[Finding]:
    messages = history.messages(change.repo, commits) if required and commits else {}
    written = change.description
    for message in messages.values():  # a description made of the messages must not let one commit speak for all
        written = written.replace(message.strip(), "")
    for trailer in required:
        name, _, value = (part.strip() for part in trailer.partition(":"))
        wanted = rf"{re.escape(value)}[ \t\r]*$" if value else r"\S"
        line = re.compile(rf"^{re.escape(name)}:[ \t]*{wanted}", re.I | re.M)
        lacking = [commit for commit, message in messages.items() if not line.search(message)]
        if lacking and not line.search(written):
            yield Finding(
                id=stable_id("S", "missing-trailer", trailer),
                rule="policy",
                kind="missing-trailer",
                severity="blocking",
                message=f"The policy requires the trailer {code(trailer)}. The description lacks it, as does "
                f"the message of {shas(lacking)}.",
                remedy="Add it on a line of its own, to the description or to every commit message.",
                paste=(f"{name}: {value or '…'}",),
            )
