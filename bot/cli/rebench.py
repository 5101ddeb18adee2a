import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from bot.cli import options, runner_options
from bot.cli.review import report, review_refs, subject_of
from bot.gate import gate
from bot.gate.cards import Cards
from bot.gate.plan import Request, carry_out
from rules.git import Repository
from runners.run import run_job


def rebench(
    repo: options.Repo = Path(),
    base: options.Base = None,
    head: options.Head = None,
    body: options.Body = None,
    config: options.Config = None,
    prs: options.Prs = None,
    previous: options.Previous = None,
    form: Annotated[Literal["text", "markdown", "json", "sarif", "html"], typer.Option("--format")] = "text",
    strict: options.Strict = False,
    trusted: options.Trusted = None,
    benchmark: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run only this one. Repeatable.")] = None,
    on: Annotated[str | None, typer.Option(metavar="GPU", help="The GPU to use where no claim names one.")] = None,
    supplied: Annotated[
        bool, typer.Option("--supplied", help="Run the branch's own new or edited benchmarks and tests.")
    ] = False,
    runner: runner_options.Runner = None,
    server_config: runner_options.ServerConfig = None,
    python: runner_options.Python = None,
) -> None:
    """Review, then measure both trees and judge the claims. This runs the branch's code.

    Example: kernelgate rebench --base origin/main --head HEAD --format html > evidence.html

    Example, for a merged commit: kernelgate rebench --base COMMIT~ --head COMMIT --trusted main
    """
    # As on Ctrl-C, the job is ended and the copies of the trees are deleted.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    repository = Repository(repo)
    reviewed = review_refs(repository, subject_of(base, head, body, prs, previous, trusted), config)
    pool = runner_options.open_pool(runner, server_config, repository, python)
    cards = Cards.of(pool)
    request = Request(tuple(benchmark or ()), on, supplied)
    measurements = carry_out(
        reviewed, cards, request, lambda job: run_job(job, repository.git_dir, pool, options.progress)
    )
    if not measurements:
        options.progress("Nothing to measure.")
    outcome = gate.conclude(reviewed, measurements, cards)
    report(outcome, form)
    options.exit_with(outcome.verdict, strict)
