"""One run of an existing benchmark on one tree, to see whether it works and what is read of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from pydantic import TypeAdapter

from runners.agent.errors import Refused
from runners.agent.settings import MIB
from runners.backends.dispatch import Order, dispatch
from runners.backends.pool import Pool
from runners.errors import RunnerError
from runners.export.parcel import pack
from runners.formats.settings import OutputSettings
from runners.job import Job
from runners.measurement import TrialRun

_LONGEST = 2 * 3600


@dataclass(frozen=True)
class TriedRow:
    name: str
    unit: str
    values: tuple[float, ...]
    """One for each run."""


@dataclass(frozen=True)
class Tryout:
    failure: str | None = None
    log: str = ""
    rows: tuple[TriedRow, ...] = ()
    unread: tuple[str, ...] = ()
    check: TrialRun | None = None
    learned: dict[str, Any] = field(default_factory=dict)
    """Settings that the run has shown: how to read its output, and where its programs are."""
    sources: tuple[str, ...] = ()
    """The files that its build compiled or included, where that can be told."""
    seconds: dict[str, float] = field(default_factory=dict)
    """Of `build`, `run` and `check`."""


def try_out(
    settings: Mapping[str, Any],
    git_dir: Path,
    commit: str,
    pool: Pool,
    progress: Callable[[str], None],
    *,
    gpu: bool,
    guessed: bool,
) -> Tryout:
    """`settings` are a benchmark's keys, of which `format` may be missing. If `guessed`, its paths may be corrected."""
    description = {
        "kind": "command",
        "timeout": _LONGEST,
        "tryout": {
            **{key: settings.get(key) for key in ("command", "build", "check")},
            "output": {each.name: settings[each.name] for each in fields(OutputSettings) if each.name in settings},
            "guessed": guessed,
        },
    }
    size_limit = max(runner.limits.disk_mb for runner in pool.runners.values()) * MIB
    with TemporaryFile() as parcel:
        try:
            trees = pack(Job(commit, commit, ()), git_dir.absolute(), parcel, size_limit, progress)
            order = Order(
                [{"description": description, "harness": {}}], trees, parcel, gpu, None, False, progress, bool
            )
            (outcome,) = dispatch(order, pool).outcomes
        except (Refused, RunnerError) as error:
            return Tryout(str(error))
    return (
        Tryout(outcome.message, outcome.log)
        if outcome.raw is None
        else TypeAdapter(Tryout).validate_python(outcome.raw)
    )
