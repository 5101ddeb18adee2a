"""`init --try`: runs benchmarks as a pull request's would be, shows what was read, and keeps those that work."""

import math
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from bot.gate.policy import parse_policy
from bot.install.checkout import Checkout
from bot.install.discover import GPU_SOURCES, Found
from bot.install.measured import covering_globs
from bot.report import wording
from rules.git import Repository
from runners.backends.pool import Pool
from runners.benchmark import Benchmark
from runners.job import Arm, Comparison, Job
from runners.run import run_job
from runners.tryout import TriedRow, Tryout, try_out

_MOST_SHOWN = 12
_UNSTEADY = 1.1
_LEAST_RUNS = 12  # processes of both sides, up to the first look at the intervals


class Trier:
    def __init__(self, checkout: Checkout, pool: Pool, say: Callable[[str], None]) -> None:
        self._checkout, self._pool, self._say = checkout, pool, say
        self._repo = Repository(checkout.root)
        self._commit = _snapshot(self._repo, checkout.root)
        self._has_gpu = any(card.is_gpu for card in pool.cards())

    def settle(self, found: Found) -> Found:
        """With what the run has shown. If it does not work, its `to_do` says why."""
        settings = dict(found.settings)
        sure_of_gpu = found.source.endswith(GPU_SOURCES) or re.search(r"cuda|triton", self._checkout.text(found.source))
        if settings.get("device") == "cuda" and not self._has_gpu and not sure_of_gpu:
            settings["device"] = "cpu"
        tried = self._run(settings, guessed=True)
        if tried.failure:
            return replace(found, settings={**found.settings, **tried.learned}, to_do=tried.failure)
        settings |= tried.learned
        note = found.note
        if tried.check and tried.check.outcome != "passed":
            note = f"its results are not checked, as `{settings.pop('check')}` did not pass"
        own = {found.source, *_listed(settings, "files")}
        if compiled := covering_globs(self._checkout, [path for path in tried.sources if path not in own]):
            settings["paths"] = compiled + [
                path
                for path in _listed(settings, "paths")
                if path == found.source and path not in _listed(settings, "files")
            ]
        if not self._has_gpu or (
            tried.sources and "device" not in settings and not any(path.endswith(GPU_SOURCES) for path in tried.sources)
        ):
            settings["device"] = "cpu"
        if (timeout := _timeout(tried)) > Benchmark.timeout:
            settings["timeout"] = timeout
        # No run shows whether a guessed unit is right, or what a script measures.
        left = [step for step in found.to_do.split("; ") if "`unit`" in step or ("`paths`" in step and not compiled)]
        return Found(found.source, settings, "; ".join(left), note)

    def works(self, benchmark: Benchmark) -> bool:
        """As the policy has it."""
        tried = self._run(asdict(benchmark), guessed=False)
        return not (tried.failure or tried.unread) and (tried.check is None or tried.check.outcome == "passed")

    def _run(self, settings: dict[str, Any], *, guessed: bool) -> Tryout:
        gpu = self._has_gpu and settings.get("device") != "cpu"
        if not gpu and (settings.get("device") or ("cuda" if settings.get("case") else "any")) == "cuda":
            tried = Tryout("it needs a GPU, so try it on a machine that has one")
        elif settings.get("case"):
            tried = self._run_case(settings)
        else:
            tried = try_out(
                settings, self._repo.git_dir, self._commit, self._pool, self._progress, gpu=gpu, guessed=guessed
            )
        for line in _account(tried, settings):
            self._say(f"  {line}")
        return tried

    def _run_case(self, settings: dict[str, Any]) -> Tryout:
        text = yaml.safe_dump({"benchmarks": {"case": {**settings, "processes": 2, "budget": 1}}})
        task = Comparison("case", parse_policy(text.encode(), "the case").benchmarks["case"], new=Arm("base"))
        (measured,) = run_job(Job(self._commit, self._commit, (task,)), self._repo.git_dir, self._pool, self._progress)
        if measured.problems:
            return Tryout(measured.problems[0].message, measured.problems[0].log)
        return Tryout(rows=tuple(TriedRow(row.name, row.unit, (row.old,)) for row in measured.rows))

    def _progress(self, line: str) -> None:
        self._say(f"  {line.replace('the base build', 'its build').replace('the base', 'it')}")


def _listed(settings: dict[str, object], key: str) -> list[str]:
    return list(value) if isinstance(value := settings.get(key), list) else []


def _snapshot(repo: Repository, root: Path) -> str:
    """A commit of the work tree as it is, on no branch. The index is not touched."""
    with tempfile.TemporaryDirectory(prefix="kernelgate-") as folder:
        who = {f"GIT_{role}_{part}": "kernelgate" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(root), **who}
        if repo.find("HEAD"):
            repo.run("read-tree", "HEAD", env=env)
        repo.run("-C", str(root), "add", "--all", env=env)
        return repo.text("commit-tree", "--no-gpg-sign", "-m", "Try", repo.text("write-tree", env=env), env=env)


def _timeout(tried: Tryout) -> int:
    """Twice what a comparison should take, in whole ten minutes."""
    build, run, check = (tried.seconds.get(step, 0) for step in ("build", "run", "check"))
    return 600 * math.ceil(2 * (2 * build + 2 * check + _LEAST_RUNS * run + 120) / 600)


def _account(tried: Tryout, settings: dict[str, Any]) -> Iterator[str]:
    shown = tried.rows[:_MOST_SHOWN]
    width = min(max((len(row.name) for row in shown), default=0), 100)
    for row in shown:
        yield f"  {row.name:{width}}  {wording.figure(median(row.values), row.unit)}"
    if len(tried.rows) > len(shown):
        yield f"  and {len(tried.rows) - len(shown)} more rows"
    yield from (f"not read, though it looks like a row: {line}" for line in tried.unread)
    if unsteady := [row for row in tried.rows if max(row.values) > _UNSTEADY * min(row.values)]:
        yield f"{len(unsteady)} of {len(tried.rows)} rows moved by over 10% between runs; more repeats may steady them"
    if tried.failure:
        yield f"does not work: {tried.failure}"
        yield from (f"  | {line}" for line in tried.log.strip().splitlines()[-8:])
    elif tried.check and tried.check.outcome != "passed":
        yield "its check does not pass:"
        yield from (f"  | {line}" for line in tried.check.log.strip().splitlines()[-8:])
    elif settings.get("case") or settings.get("check"):
        yield "works, and its results are checked" + (" by itself" if settings.get("check") == "self" else "")
    else:
        yield "works, but nothing checks its results; give it a `check`, or nothing that it measures is approved"
