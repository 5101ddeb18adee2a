"""The entry point: finds the subcommand, and turns failures into one line and exit status 2."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from rules.errors import InputError
from runners.errors import RunnerError

# Each is the function of that name in the module of that name.
COMMANDS = ("review", "rebench", "claims", "audit", "init", "schema", "setup", "serve", "worker", "doctor")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"kernelgate {version('kernelgate')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Gate pull requests in GPU-kernel repositories: removed checks, duplicate commits, measured claims.

    Exit status: 1 blocked, 2 could not run, otherwise 0.
    """


def application(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(callback=_options, pretty_exceptions_enable=False)
    # A review should start at once, so only the command that was asked for is imported.
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(getattr(import_module(f"bot.cli.{name}"), name))
    return app


def main() -> None:
    gc.set_threshold(200_000)  # a review makes many small objects and few cycles
    arguments = sys.argv[1:] or ["--help"]
    try:
        sys.exit(application(arguments)(arguments, prog_name="kernelgate", standalone_mode=False) or 0)
    except (InputError, RunnerError, OSError) as error:
        cause = str(error)
    except typer.TyperException as error:
        cause = f"{error.format_message()} See --help."
    except Exception as error:  # Python's own status for this, 1, would read as "blocked"
        if os.environ.get("KERNELGATE_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        cause = f"internal error ({error!r}); please report it, with the output under KERNELGATE_DEBUG=1"
    finally:
        gc.freeze()  # or Python searches every object for cycles as it exits, which is a tenth of a review's time
    print(f"kernelgate: {' '.join(cause.split())}", file=sys.stderr)
    sys.exit(2)
