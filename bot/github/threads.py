"""Comments on a finding's line. Where conversations must be resolved each holds the merge, so ours end with theirs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from github import GithubException

from bot.github.client import Client, Json, as_sent
from bot.github.comments import marked, marker
from bot.github.identity import Identity
from bot.github.retry import is_throttled, listed, retried
from rules.pull_request import PullRequest

MAX_INLINE_COMMENTS = 20  # on one pull request; the summary has every finding
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    nodes { id isResolved comments(first: 1) { nodes { id } } }
    pageInfo { hasNextPage endCursor }
  } } }
}"""
_RESOLVE = "mutation($thread: ID!) { resolveReviewThread(input: {threadId: $thread}) { thread { isResolved } } }"


@dataclass(frozen=True)
class InlineComment:
    finding: str
    path: str
    line: int
    side: str
    body: str


@retried
def show(
    client: Client, us: Identity, pull: PullRequest, comments: Sequence[InlineComment], standing: Collection[str]
) -> None:
    """Each finding is pointed out once, and its thread ends when its id is no longer among `standing`."""
    remote = client.repo.get_pull(pull.number)
    existing = listed(remote.get_review_comments())
    ours = [each for each in existing if us.wrote(each)]
    posted = {each.body.partition("\n")[0] for each in ours}
    still_open = tuple(marker("finding", finding) for finding in standing)
    cleared = [as_sent(each) for each in ours if not each.body.startswith(still_open)]
    if cleared:
        _end(client, pull.number, cleared, answered={as_sent(each).get("in_reply_to_id") for each in existing})
    new = [each for each in comments if marker("finding", each.finding) not in posted]
    for each in new[: max(0, MAX_INLINE_COMMENTS - len(posted))]:
        try:
            body = marked(each.body, "finding", each.finding)
            remote.create_review_comment(body, pull.head, each.path, each.line, each.side)
        except GithubException as error:
            if error.status != 422 or is_throttled(error):  # any other 422: GitHub's own diff does not show that line
                raise


def _end(client: Client, number: int, cleared: Sequence[Json], answered: Collection[int | None]) -> None:
    """GitHub lets only those who may write the contents resolve a thread. Others can delete their own comment."""
    if client.token.contents != "read":
        first_comments = {comment.get("node_id") for comment in cleared}
        try:
            for thread in list(_threads(client, number)):
                if not thread["isResolved"] and first_comments & {each["id"] for each in thread["comments"]["nodes"]}:
                    client.graphql(_RESOLVE, thread=thread["id"])
            return
        except GithubException as error:
            if error.status not in (400, 404) or is_throttled(error):  # PyGithub gives GraphQL's refusals as these
                raise
    for comment in cleared:
        if comment["id"] not in answered:  # then the conversation is people's
            client.repo.get_pull(number).get_review_comment(comment["id"]).delete()


def _threads(client: Client, number: int) -> Iterator[Json]:
    owner, name = client.name.split("/")
    page: Json = {"hasNextPage": True, "endCursor": None}
    while page["hasNextPage"]:
        data = client.graphql(_THREADS, owner=owner, name=name, number=number, after=page["endCursor"])
        threads = data["repository"]["pullRequest"]["reviewThreads"]
        yield from threads["nodes"]
        page = threads["pageInfo"]
