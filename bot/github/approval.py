"""The App's approval, which names its commit and what else it rests on."""

from github.PullRequestReview import PullRequestReview

from bot.github.client import Client
from bot.github.comments import marked, marker
from bot.github.identity import Identity
from bot.github.retry import listed, retried


@retried
def withdraw(client: Client, us: Identity, number: int, why: str) -> None:
    for review in _approvals(client, us, number):
        _dismiss(client, number, review, why)


@retried
def approve(client: Client, us: Identity, number: int, head: str, grounds: str, body: str) -> None:
    """Leave exactly one approval, of this commit on these grounds."""
    mark, given = marker("approval", grounds), _approvals(client, us, number)
    standing = next((each for each in given if each.commit_id == head and each.body.startswith(mark)), None)
    if not standing:
        # Without a commit, GitHub would approve whichever is newest by then.
        commit = client.repo.get_commit(head)
        client.repo.get_pull(number).create_review(commit, marked(body, "approval", grounds), "APPROVE")
    for review in given:
        if review is not standing:
            _dismiss(client, number, review, "The commit, the target branch or the claims have changed.")


def _approvals(client: Client, us: Identity, number: int) -> list[PullRequestReview]:
    reviews = listed(client.repo.get_pull(number).get_reviews())
    return [review for review in reviews if review.state == "APPROVED" and us.wrote(review)]


def _dismiss(client: Client, number: int, review: PullRequestReview, why: str) -> None:
    """`review.dismiss` would go to an address from the reply."""
    client.call("PUT", f"/pulls/{number}/reviews/{review.id}/dismissals", {"message": why})
