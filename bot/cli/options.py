"""The options, input and output that the subcommands share."""

import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from bot.gate.policy import Policy, parse_policy, read_policy
from bot.gate.static import policy_for
from bot.report.terminal import progress as progress
from bot.report.terminal import write as write
from rules.errors import InputError
from rules.git import Repository
from rules.pull_request import PullRequest

MAX_FILE_BYTES = 256 * 1024 * 1024
MAX_DESCRIPTION_BYTES = 2 * 1024 * 1024  # GitHub allows 65,536 characters

Repo = Annotated[
    Path, typer.Option("--repo", metavar="DIR", help="The git repository. It may be bare, and is only read.")
]
Base = Annotated[str | None, typer.Option(metavar="REF", help="The branch to merge into. Its policy applies.")]
Head = Annotated[str | None, typer.Option(metavar="REF", help="The branch to review.")]
Body = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The title and description, or - for stdin. Default: commit messages."),
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A policy to use instead of the repository's.")]
Trusted = Annotated[
    str | None, typer.Option(metavar="REF", help="Where the policy and case files come from. Default: --base.")
]
Prs = Annotated[Path | None, typer.Option(metavar="FILE", help="What `gh pr list --json …` printed, to follow stacks.")]
Previous = Annotated[str | None, typer.Option(metavar="REF", help="The head before a force-push.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit 1 on a pending verdict too.")]


def read_file(path: Path, what: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """`-` is stdin."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}; check the path") from None
    if len(content) > limit:
        raise InputError(f"{what} {path} is larger than {limit >> 20} MiB; check the path")
    return content


def read_description(path: Path) -> str:
    try:
        text = read_file(path, "the description", MAX_DESCRIPTION_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"the description {path} is not UTF-8 at byte {error.start}; save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"the description {path} holds NUL bytes, so it is not plain text; save it as UTF-8")
    return text


def read_prs(path: Path) -> tuple[PullRequest, ...]:
    from rules import pull_request_list  # slow to import

    return pull_request_list.read(read_file(path, "the PR list"), str(path))


def choose_policy(repo: Repository, trusted: str, config: Path | None, head: str | None = None) -> Policy:
    """With the `head` under review, a change that only repairs a broken policy gets the defaults."""
    if config:
        return parse_policy(read_file(config, "the policy"), str(config))
    commit = repo.resolve(trusted)
    return policy_for(repo, commit, repo.resolve(head)) if head else read_policy(repo, commit)


def exit_with(verdict: str, strict: bool) -> NoReturn:
    raise typer.Exit(int(verdict == "blocked" or (strict and verdict == "pending")))
