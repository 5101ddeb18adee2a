"""The one issue in which a repository's audit is shown. Editing it notifies nobody."""

from github.GithubObject import NotSet, Opt
from github.Issue import Issue

from bot.github.client import Client, as_sent
from bot.github.comments import marked, marker
from bot.github.identity import Identity
from bot.github.retry import if_there, listed, retried

TITLE = "kernelgate audit: landing order, blockers and drift"


@retried
def show(client: Client, us: Identity, last: int | None, body: str, *, create: bool, reopen: bool) -> int | None:
    """Gives its number. `last` is the number that it had. One that a person has closed stays so, unless `reopen`."""
    wanted = marked(body, "audit").strip()
    if issue := _find(client, us, last):
        state: Opt[str] = "open" if reopen and issue.state != "open" else NotSet
        client.repo.get_issue(issue.number).edit(body=wanted, state=state)
    elif create:
        issue = client.repo.create_issue(TITLE, wanted)
    return issue.number if issue else None


def _find(client: Client, us: Identity, last: int | None) -> Issue | None:
    if last:
        with if_there():
            if us.wrote(issue := client.repo.get_issue(last).complete()):
                return issue
    issues = listed(client.repo.get_issues(state="all", creator=us.login or NotSet))
    ours = (each for each in issues if us.wrote(each) and (as_sent(each).get("body") or "").startswith(marker("audit")))
    return min(ours, key=lambda issue: issue.number, default=None)
