"""Which runners a command measures on."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import read_file
from rules.errors import InputError
from rules.git import Repository
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings

Runner = Annotated[str | None, typer.Option(metavar="NAME", help="A runner from config.yml. Default: this machine.")]
ServerConfig = Annotated[
    Path | None,
    typer.Option(metavar="FILE", envvar="KERNELGATE_CONFIG", help="The config.yml that lists the runners."),
]
Python = Annotated[
    str | None, typer.Option(metavar="PATH", help="The Python that runs the kernels here. Default: kernelgate's own.")
]


def open_pool(name: str | None, path: Path | None, repo: Repository, python: str | None = None) -> Pool:
    if python:
        if name:
            raise InputError("--python is for this machine; give a --runner its `python` in config.yml")
        if not (program := shutil.which(Path(python).expanduser())):
            raise InputError(f"--python {python} is not a program; check the path")
        return Pool({"local": RunnerSettings(python=str(Path(program).absolute()))}, attended=True)
    if name and not path:
        path = _config_here(repo)
    if path is None:
        if name not in (None, "local"):
            raise InputError(f"--runner {name} needs the config.yml that lists it; pass that as --server-config")
        return Pool({"local": RunnerSettings()}, attended=True)

    from bot.settings import ServerSettings  # slow to import
    from rules.settings_file import load

    runners = load(ServerSettings, read_file(path, "the server's config"), str(path)).runners
    if name and name not in runners:
        raise InputError(f"{path} has no runner {name!r}; it has: {', '.join(runners) or 'none'}")
    return Pool({name: runners[name]} if name else runners, attended=True, secrets=[path])


def _config_here(repo: Repository) -> Path | None:
    """Runners' settings hold commands, so a checkout of the code under review must not be able to supply them."""
    path = Path("config.yml")
    checkout = next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), None)
    under_review = checkout is not None and repo.path.resolve().is_relative_to(checkout)
    return path if path.is_file() and not under_review else None
