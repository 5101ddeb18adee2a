import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from bot.cli import options
from bot.report.wording import printable
from rules.errors import InputError

_COLOURS = {"ok": "\x1b[32m", "warning": "\x1b[33m", "failed": "\x1b[31m"}


def doctor(
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", envvar="KERNELGATE_CONFIG", help="The server's settings. Default: this machine."),
    ] = None,
    runner: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Check only this one. Repeatable.")] = None,
    form: Annotated[Literal["text", "json"], typer.Option("--format")] = "text",
) -> None:
    """Check each runner: reachable, GPU, containment, toolchain and noise. Exit status 1 if a check fails.

    Without --runner it also says how static reviews are contained, and what access each installation has.

    Example: kernelgate doctor --config config.yml --runner h100
    """
    from bot.install import server_checks
    from bot.settings import load
    from runners.doctor.checks import Check, examine

    settings = load(config)
    runners = settings.runners
    if unknown := [name for name in runner or () if name not in runners]:
        raise InputError(f"there is no runner {unknown[0]!r}; use one of {', '.join(runners)}, or pass --config")
    results: dict[str, list[Check]] = {name: [] for name in runner or runners}
    for name, checks in results.items():
        if form == "text":
            options.write(f"{name}\n")
        for check in examine(name, runners[name], _tell_of_waiting):
            checks.append(check)
            if form == "text":
                _print(**asdict(check))
    server = [] if runner else [asdict(check) for check in server_checks.examine(settings)]
    if form == "text" and server:
        options.write("this server\n")
        for entry in server:
            _print(**entry)
    if form == "json":
        listed = {name: [asdict(check) for check in checks] for name, checks in results.items()}
        options.write(json.dumps({"schema": 1, "runners": listed, "server": server}, indent=2) + "\n")
    raise typer.Exit(int(any(check.status == "failed" for checks in results.values() for check in checks)))


def _print(name: str, status: str, detail: str) -> None:
    options.write(f"  {_COLOURS[status]}{status:8}\x1b[0m {name:12} {printable(detail)}\n")


def _tell_of_waiting(line: str) -> None:
    if line.startswith(("waiting", "submitted")):
        options.progress(line)
