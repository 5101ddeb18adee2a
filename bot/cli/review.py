from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from bot.cli import options
from bot.gate import gate
from bot.gate.outcome import Outcome
from bot.gate.review import Review, Subject
from rules.errors import InputError
from rules.git import Repository

_REPORTS = {"text": "text", "markdown": "markdown", "json": "as_json", "sarif": "sarif", "html": "evidence"}


def review(
    url: Annotated[
        str | None,
        typer.Argument(metavar="[PR_URL]", help="A pull request to read with GITHUB_TOKEN. Nothing is posted."),
    ] = None,
    repo: options.Repo = Path(),
    base: options.Base = None,
    head: options.Head = None,
    body: options.Body = None,
    config: options.Config = None,
    prs: options.Prs = None,
    previous: options.Previous = None,
    form: Annotated[Literal["text", "markdown", "json", "sarif"], typer.Option("--format")] = "text",
    strict: options.Strict = False,
    trusted: options.Trusted = None,
) -> None:
    """Find lost checks and duplicate commits, and read the claims. Runs none of the branch's code.

    Example: kernelgate review --base origin/main --head HEAD --body description.md

    Example: kernelgate review https://github.com/OWNER/NAME/pull/123
    """
    if url is None:
        reviewed = review_refs(Repository(repo), subject_of(base, head, body, prs, previous, trusted), config)
    elif base or head or body or prs or previous or trusted:
        raise InputError(f"{url[:200]!r} is read as a pull request's URL; give either that, or --base and --head")
    else:
        reviewed = _review_url(url, config)
    outcome = gate.conclude(reviewed)
    report(outcome, form)
    options.exit_with(outcome.verdict, strict)


def subject_of(
    base: str | None, head: str | None, body: Path | None, prs: Path | None, previous: str | None, trusted: str | None
) -> Subject:
    if base is None or head is None:
        raise InputError(f"{'--head' if base else '--base'} is missing; for example: --base origin/main --head HEAD")
    return Subject(
        base,
        head,
        description=options.read_description(body) if body else None,
        prs=options.read_prs(prs) if prs else (),
        target_name=base,
        trusted=trusted,
        previous=previous,
    )


def review_refs(repo: Repository, subject: Subject, config: Path | None) -> Review:
    return gate.review(
        repo, subject, options.choose_policy(repo, subject.trusted or subject.target, config, subject.head)
    )


def _review_url(url: str, config: Path | None) -> Review:
    from bot.install.dry_run import fetch, locate  # slow to import

    with fetch(locate(url)) as fetched:
        return review_refs(fetched.repo, fetched.subject, config)


def report(outcome: Outcome, form: str) -> None:
    options.write(import_module(f"bot.report.{_REPORTS[form]}").render(outcome))
