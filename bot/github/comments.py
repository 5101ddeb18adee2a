"""What the App writes in a pull request's conversation. Each write first looks for its own earlier one."""

from github.IssueComment import IssueComment

from bot.github.client import Client
from bot.github.identity import Identity
from bot.github.retry import listed, retried


def marked(body: str, *names: object) -> str:
    return f"{marker(*names)}\n{body}"


def marker(*names: object) -> str:
    return f"<!-- kernelgate:{':'.join(map(str, names))} -->"


def _comments(client: Client, number: int) -> list[IssueComment]:
    return listed(client.repo.get_issue(number).get_comments())


def _ours(client: Client, us: Identity, number: int, mark: str) -> list[IssueComment]:
    """PR text ends up in our comments, so a marker counts only at the very start."""
    return [comment for comment in _comments(client, number) if us.wrote(comment) and comment.body.startswith(mark)]


@retried
def show_summary(client: Client, us: Identity, number: int, body: str, *, create: bool) -> None:
    """Edit the one summary in place. Without `create`, none is started."""
    wanted, issue = marked(body, "summary").strip(), client.repo.get_issue(number)
    found = _ours(client, us, number, marker("summary"))
    if not found and create:
        issue.create_comment(wanted)
    if found and found[0].body != wanted:
        issue.get_comment(found[0].id).edit(wanted)
    for extra in found[1:]:  # a request that timed out can land after the one sent in its place
        issue.get_comment(extra.id).delete()


@retried
def reply(client: Client, us: Identity, number: int, cause: object, body: str) -> None:
    if not _ours(client, us, number, marker("reply", cause)):
        client.repo.get_issue(number).create_comment(marked(body, "reply", cause))


@retried
def react(client: Client, number: int, comment: int, reaction: str) -> None:
    client.repo.get_issue(number).get_comment(comment).create_reaction(reaction)


@retried
def comment_ids(client: Client, us: Identity, number: int) -> list[int]:
    """Those of everyone but us."""
    return [comment.id for comment in _comments(client, number) if not us.wrote(comment)]
