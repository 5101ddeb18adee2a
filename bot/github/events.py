"""Webhook payloads, cut down to the little that is acted on. All other state is read afresh from GitHub."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from bot.github.app import Installed
from bot.github.check import CHECK_NAME, REBENCH_BUTTON
from bot.github.commands import command_lines

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Number = Annotated[int, Field(gt=0, lt=2**31)]
_QUEUED_PULL = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")
_PULL_ACTIONS = {
    *("opened", "reopened", "closed", "synchronize", "edited"),
    *("ready_for_review", "converted_to_draft", "stacked"),
}


@dataclass(frozen=True)
class Refresh:
    """Review this pull request again. Queued events are stored by `kind`, so no kind ever changes."""

    repository: Installed
    number: Number
    routine: bool = False
    """Only something around it has moved, so what GitHub shows is most likely right already."""
    opened_with: Sha | None = None
    """The head that it was opened with, if this is the event of its opening."""
    kind: Literal["look"] = "look"


@dataclass(frozen=True)
class Comment:
    """It may be on an issue: reading the number as a pull request tells."""

    repository: Installed
    number: Number
    id: int
    login: str
    lines: tuple[str, ...]
    kind: Literal["comment"] = "comment"


@dataclass(frozen=True)
class Recheck:
    """Someone asked for a commit's check again, or pressed its Rebench button; or GitHub has marked it stale."""

    repository: Installed
    head: Sha
    numbers: tuple[Number, ...]
    """The pull requests that GitHub knows to have this head. It leaves out those from forks."""
    rebench_by: str | None = None
    kind: Literal["recheck"] = "recheck"


@dataclass(frozen=True)
class BranchMoved:
    repository: Installed
    branch: str
    kind: Literal["branch-moved"] = "branch-moved"


@dataclass(frozen=True)
class Turn:
    """A pull request's turn to be reviewed, of all those that rest on a branch that has moved."""

    repository: Installed
    number: Number
    branch: str
    moved_at: float
    kind: Literal["turn"] = "turn"


@dataclass(frozen=True)
class MergeGroup:
    repository: Installed
    head: Sha
    base: Sha
    branch: str
    number: Number | None
    """The last pull request of the group, which only the name of its ref tells."""
    kind: Literal["merge-group"] = "merge-group"


@dataclass(frozen=True)
class Pressed:
    """The Rebench button, once its commit has been traced to a pull request."""

    repository: Installed
    number: Number
    head: Sha
    login: str
    kind: Literal["pressed"] = "pressed"


@dataclass(frozen=True)
class RunProgress:
    """A measurement has got further. It comes from a worker, not from GitHub."""

    repository: Installed
    number: Number
    kind: Literal["progress"] = "progress"


PullEvent = Refresh | Turn | Comment | Pressed | RunProgress
Event = PullEvent | Recheck | BranchMoved | MergeGroup
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])


def read_event(name: str, payload: Any) -> Event | None:
    """None for an event that asks nothing of us. A payload of the wrong shape is a ValueError."""
    if not isinstance(payload, dict):
        raise ValueError("the payload is not a JSON object")
    try:
        if not (fields := _fields(name, payload.get("action"), payload)):
            return None
        repository = payload["repository"]
        where = {"installation": payload["installation"]["id"], "id": repository["id"], "name": repository["full_name"]}
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"the payload is not that of a `{name}` event from a GitHub App: {error!r}") from None
    return EVENT.validate_python({"repository": where, **fields})


def _fields(name: str, action: str | None, payload: dict[str, Any]) -> dict[str, Any] | None:
    if name == "pull_request" and payload["action"] in _PULL_ACTIONS:
        pull = payload["pull_request"]
        opened_with = pull.get("head", {}).get("sha") if action == "opened" else None
        return {"kind": "look", "number": pull["number"], "opened_with": opened_with}
    if (name, action) == ("issue_comment", "created"):
        return _comment(payload["issue"], payload["comment"])
    if name in ("check_run", "check_suite") and (
        action in ("rerequested", "requested_action") or payload.get(name, {}).get("conclusion") == "stale"
    ):
        return _recheck(payload[name], payload)
    if (name, action) == ("merge_group", "checks_requested"):
        group = payload["merge_group"]
        queued = _QUEUED_PULL.search(group["head_ref"])
        commits = {"head": group["head_sha"], "base": group["base_sha"]}
        branch = group["base_ref"].removeprefix("refs/heads/")
        return {"kind": "merge-group", **commits, "branch": branch, "number": queued and queued[1]}
    if name == "push" and payload["ref"].startswith("refs/heads/") and not payload.get("deleted"):
        return {"kind": "branch-moved", "branch": payload["ref"].removeprefix("refs/heads/")}
    return None


def _comment(issue: dict[str, Any], comment: dict[str, Any]) -> dict[str, Any] | None:
    user = comment["user"]
    if user.get("type") == "Bot" or not (lines := command_lines(comment["body"])):
        return None
    return {"kind": "comment", "number": issue["number"], "id": comment["id"], "login": user["login"], "lines": lines}


def _recheck(check: dict[str, Any], payload: dict[str, Any]) -> dict[str, Any] | None:
    pressed = payload["action"] == "requested_action"
    if check.get("name", CHECK_NAME) != CHECK_NAME:
        return None
    if pressed and payload["requested_action"]["identifier"] != REBENCH_BUTTON["identifier"]:
        return None
    return {
        "kind": "recheck",
        "head": check["head_sha"],
        "numbers": [pull["number"] for pull in check.get("pull_requests", [])],
        "rebench_by": payload["sender"]["login"] if pressed else None,
    }
