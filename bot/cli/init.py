import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli import options, runner_options
from bot.gate.policy import POLICY_PATH, parse_policy
from rules.errors import InputError
from rules.git import Repository

if TYPE_CHECKING:
    from bot.install.checkout import Checkout
    from bot.install.discover import Found
    from bot.install.trying import Trier


def init(
    repo: Annotated[Path, typer.Option("--repo", metavar="DIR", help="A checkout of the repository.")] = Path(),
    to_stdout: Annotated[bool, typer.Option("--print", help="Print the policy, and write nothing.")] = False,
    add: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add this benchmark to the policy, or begin a case file for this module."),
    ] = None,
    try_them: Annotated[
        bool, typer.Option("--try", help="Build and run the benchmarks, show their rows, and keep those that work.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Try only those with this in their name. Repeatable.")
    ] = None,
    runner: runner_options.Runner = None,
    server_config: runner_options.ServerConfig = None,
    python: runner_options.Python = None,
) -> None:
    """Write a commented .github/kernelgate.yml with the benchmarks that a repository has. It overwrites nothing.

    Only --try runs the repository's code. Where there is a policy, it tries that, with any uncommitted edits.

    Example: kernelgate init --try

    Example: kernelgate init --add src/kernels/softmax.py
    """
    from bot.install.checkout import Checkout
    from bot.install.schema import policy_schema
    from bot.install.starter import SCHEMA_NAME, starter_policy

    checkout = Checkout(repo)
    policy, trier = checkout.root / POLICY_PATH, None
    if try_them:
        from bot.install.trying import Trier

        trier = Trier(
            checkout, runner_options.open_pool(runner, server_config, Repository(repo), python), options.progress
        )
    elif only or runner or python:
        raise InputError("--only, --runner and --python say what to try, and where; add --try")
    if add:
        _add(checkout, add, to_stdout, trier)
        return
    if trier and policy.is_file() and not to_stdout:
        benchmarks = parse_policy(policy.read_bytes(), POLICY_PATH).benchmarks
        broken = [name for name in _chosen(list(benchmarks), only) if not trier.works(benchmarks[name])]
        print(f"To fix: {', '.join(broken)}." if broken else "Nothing to fix.", f"{POLICY_PATH} is left as it is.")
        raise typer.Exit(int(bool(broken)))
    if os.path.lexists(policy) and not to_stdout:
        raise InputError(
            f"{policy} exists, and is left as it is; `--print` shows what was found, and `--add FILE` adds a benchmark"
        )
    starter = starter_policy(checkout, partial(_settle, trier, only) if trier else None)
    parse_policy(starter.text.encode(), "the new policy")
    if to_stdout:
        options.write(starter.text)
        return
    _write(policy, starter.text)
    if not os.path.lexists(schema := policy.with_name(SCHEMA_NAME)):
        _write(schema, policy_schema())
    print(
        f"Benchmarks: {starter.enabled} on, {starter.commented_out} for you to choose or finish, "
        f"{starter.other_scripts} other scripts that need a pattern or a case file.\n"
        "Next: read it, and commit it to the default branch. The static rules need no more than that.\n"
        "Python kernels and extensions need no entry: they are measured through their own tests and scripts.\n"
        "To give one a reference, or to pin its shapes, begin a case file: kernelgate init --add MODULE.py\n"
        "To build, run and add an existing benchmark: kernelgate init --try --add FILE\n"
        "To see the rows that the policy reads, after any edit: kernelgate init --try"
    )


def _chosen(names: list[str], only: list[str] | None) -> Iterator[str]:
    """Each is announced as its turn comes."""
    chosen = [name for name in names if not only or any(text in name for text in only)]
    if not chosen and only:
        raise InputError(f"--only matches no benchmark; there are: {', '.join(names[:30]) or 'none'}")
    if not chosen:
        options.progress("There is no benchmark to try.")
    for number, name in enumerate(chosen, 1):
        options.progress(f"{name} ({number} of {len(chosen)})")
        yield name


def _settle(trier: "Trier", only: list[str] | None, found: list["Found"]) -> list["Found"]:
    by_source = {one.source: one for one in found}
    return [trier.settle(by_source[source]) for source in _chosen(list(by_source), only)]


def _add(checkout: "Checkout", file: Path, to_stdout: bool, trier: "Trier | None") -> None:
    from bot.install.addition import add

    policy = checkout.root / POLICY_PATH
    if not policy.is_file():
        raise InputError(f"there is no {policy} to add to; run `kernelgate init` first")
    addition = add(checkout, file, policy.read_bytes(), trier.settle if trier else None)
    if to_stdout:
        options.write(addition.policy)
        return
    to_do = addition.found.to_do or addition.found.note
    if addition.case_text:
        if os.path.lexists(case := checkout.root / addition.found.source):
            raise InputError(f"{case} exists, and is left as it is; add that file, or move it away")
        _write(case, addition.case_text)
        to_do = f"finish the two places marked `To do` in {addition.found.source}"
    _write(policy, addition.policy)
    print(
        f"Added benchmark `{addition.name}`. Next: {f'{to_do}, then ' if to_do else ''}commit, and try it:\n"
        f"  kernelgate rebench --base HEAD --head HEAD --benchmark {addition.name}"
    )


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    print(f"Wrote {path}")
