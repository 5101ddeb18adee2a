import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot.cli import options, runner_options
from rules.errors import InputError
from rules.git import Repository

if TYPE_CHECKING:
    from bot.audit.snapshot import Snapshot

_REPORTS = {"text": "text", "markdown": "markdown", "json": "as_json", "html": "page"}


def audit(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[OWNER/REPO]", help="A repository to read with GITHUB_TOKEN. Nothing is posted."),
    ] = None,
    repo: options.Repo = Path(),
    base: options.Base = None,
    prs: options.Prs = None,
    config: options.Config = None,
    form: Annotated[Literal["text", "markdown", "json", "html"], typer.Option("--format")] = "text",
    strict: options.Strict = False,
    previous: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The last audit's JSON, to say what is new since.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="REF", help="Inspect what landed after this. Default: the last 20 merges.")
    ] = None,
    gpu_minutes: Annotated[
        float,
        typer.Option(min=0, metavar="N", help="The time to spend on drift. This runs the branch's code."),
    ] = 0,
    runner: runner_options.Runner = None,
    server_config: runner_options.ServerConfig = None,
) -> None:
    """Review all open pull requests together, and give their landing order. Exits 1 if any is blocked.

    Example: kernelgate audit --base origin/main --prs prs.json

    Example: kernelgate audit OWNER/REPO --format html > audit.html
    """
    # These are slow to import, and `--help` loads every command.
    from bot.audit import audit as auditing
    from bot.audit.budget import Runners
    from bot.audit.cache import Cache, user_folder
    from bot.audit.report import as_json

    earlier = as_json.read(options.read_file(previous, "the last audit"), str(previous)) if previous else None
    if name and (base or prs):
        raise InputError(f"{name[:200]!r} is read as a repository on GitHub; give either that, or --base and --prs")
    with _on_github(name, config) if name else nullcontext(_in_clone(repo, base, prs, config)) as snapshot:
        runners = None
        if gpu_minutes:
            pool = runner_options.open_pool(runner, server_config, snapshot.repo)
            runners = Runners.of(pool, snapshot.repo, gpu_minutes, options.progress)
        start = snapshot.repo.resolve(since) if since else None
        result = auditing.run(
            snapshot, Cache(user_folder()), options.progress, previous=earlier, since=start, runners=runners
        )
    options.write(import_module(f"bot.audit.report.{_REPORTS[form]}").render(result))
    verdicts = {pr.verdict for pr in result.prs}
    options.exit_with(next((each for each in ("blocked", "pending") if each in verdicts), "pass"), strict)


def _in_clone(path: Path, base: str | None, prs: Path | None, config: Path | None) -> "Snapshot":
    from bot.audit import local

    if base is None or prs is None:
        raise InputError(f"{'--prs' if base else '--base'} is missing; for example: --base origin/main --prs prs.json")
    repo = Repository(path)
    return local.read_snapshot(repo, base, options.read_prs(prs), options.choose_policy(repo, base, config))


@contextmanager
def _on_github(name: str, config: Path | None) -> Iterator["Snapshot"]:
    from bot.audit import remote
    from bot.install import dry_run

    if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", name, re.ASCII):
        raise InputError(f"{name[:200]!r} is not a repository's name; give it as OWNER/REPO, or use --repo for a clone")
    api_url, token = dry_run.configured_api(), dry_run.configured_token()
    options.progress(f"Reading {name}")
    with dry_run.reading(api_url, token, name, name) as (client, mirrors), mirrors.open(client) as mirror:
        mirrors.trim(dry_run.CACHE_BYTES)
        yield remote.read_snapshot(client, mirror, lambda tip: options.choose_policy(mirror.repo, tip, config))
