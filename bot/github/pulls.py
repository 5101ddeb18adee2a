"""Pull requests, as plain data.

They are read from the JSON: PyGithub's object has no `stack`, and a listed one fetches itself again for `merged`.
"""

from datetime import datetime
from itertools import count

from bot.github.client import PAGE_SIZE, Client, Json
from bot.github.retry import if_there, retried
from rules.pull_request import NativeStack, PullRequest


@retried
def read_pull(client: Client, number: int) -> PullRequest | None:
    """None if the number is an issue's, or nobody's."""
    with if_there():
        return _plain(client.call("GET", f"/pulls/{number}"), client.name)
    return None


def list_pulls(client: Client, state: str = "open", limit: int | None = None) -> list[PullRequest]:
    """The most recently updated first. `state` is `open`, `closed` or `all`."""
    pulls: dict[int, PullRequest] = {}
    for page in count(1):
        listed = _page(client, state=state, sort="updated", direction="desc", page=page)
        known = len(pulls)
        pulls |= {pull.number: pull for pull in listed}
        if len(listed) < PAGE_SIZE or len(pulls) == known or (limit and len(pulls) >= limit):
            break
    return list(pulls.values())[:limit]


def pull_from_branch(client: Client, branch: str) -> PullRequest | None:
    """The open pull request whose head is this branch of the repository, or else the newest that was."""
    listed = _page(client, state="all", head=f"{client.name.partition('/')[0]}:{branch}")
    pulls = [pull for pull in listed if pull.head_ref == branch and not pull.from_fork]
    return max(pulls, key=lambda pull: (pull.state == "open", pull.number), default=None)


@retried
def _page(client: Client, /, **query: object) -> list[PullRequest]:
    with if_there():
        return [_plain(data, client.name) for data in client.call("GET", "/pulls", per_page=PAGE_SIZE, **query)]
    return []


def _plain(data: Json, repository: str) -> PullRequest:
    def moment(key: str) -> datetime | None:
        return datetime.fromisoformat(data[key]) if data.get(key) else None

    merged, stack = data.get("merged_at") or data.get("merged"), data.get("stack")
    source = data["head"].get("repo") or {}  # none once a fork is deleted
    return PullRequest(
        number=data["number"],
        title=data["title"],
        body=data.get("body") or "",
        state="merged" if merged else data["state"],
        base_ref=data["base"]["ref"],
        head_ref=data["head"]["ref"],
        head=data["head"]["sha"],
        url=data.get("html_url"),
        author=(data.get("user") or {}).get("login"),
        labels=tuple(label["name"] for label in data.get("labels", ())),
        draft=bool(data.get("draft")),
        from_fork=source.get("full_name") != (data["base"].get("repo") or {}).get("full_name", repository),
        created_at=moment("created_at"),
        updated_at=moment("updated_at"),
        closed_at=moment("closed_at"),
        merge_commit=data.get("merge_commit_sha") if merged else None,
        stack=NativeStack(stack["id"], stack["position"], stack["base"]["ref"]) if stack else None,
        head_owner=source.get("full_name", "").partition("/")[0] or None,
    )
