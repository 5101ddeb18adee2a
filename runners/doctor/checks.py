"""Each check of a runner, with its remedy."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from runners.backends.connection import one_line
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.benchmark import Benchmark, Shape
from runners.card import Card
from runners.export.objects import git
from runners.job import Comparison, Job, Task, Trial
from runners.measurement import Measurement
from runners.run import run_job

_NOISY = 0.02  # the default policy calls this much a regression
_CASE = """\
import {library}

def generate_input(seed, size):
    {generate}

def custom_kernel(data):
    return data * 2

ref_kernel = custom_kernel
"""
_FILES = {
    "cpu.py": _CASE.format(library="numpy", generate="return numpy.random.default_rng(seed).random(size)"),
    "cuda.py": _CASE.format(
        library="torch", generate='torch.manual_seed(seed); return torch.rand(size, device="cuda")'
    ),
    "survey.py": Path(__file__).with_name("survey.py").read_text("utf-8"),
}


@dataclass(frozen=True)
class Check:
    name: Literal["reachable", "card", "containment", "limits", "toolchain", "noise"]
    status: Literal["ok", "warning", "failed"]
    detail: str
    """What was found, and unless all is well, what to do."""


@dataclass(frozen=True)
class Survey:
    """What survey.py prints."""

    tools: dict[str, str]
    home: bool
    network: bool
    gpus: int
    seccomp: bool


def examine(name: str, settings: RunnerSettings, progress: Callable[[str], None]) -> Iterator[Check]:
    """As the server would use it. Each kind of GPU is tried, or the processor where there is none."""
    pool = Pool({name: settings}, attended=False, retry=False)
    if cause := pool.unreachable().get(name):
        yield Check("reachable", "failed", cause)
        return
    stated = " (not asked for its GPUs, as `card` is set)" if settings.card and settings.backend == "slurm" else ""
    yield Check("reachable", "ok", f"{settings.backend} {settings.host or ''}".strip() + stated)
    with TemporaryDirectory(prefix="kernelgate-") as folder:
        commit = _repository(Path(folder))
        for card in [card for card in pool.cards() if card.is_gpu] or pool.cards():

            def run(task: Task, card: Card = card) -> Measurement:
                job = Job(commit, commit, (task,), card.name if card.is_gpu else None)
                return run_job(job, Path(folder), pool, progress)[0]

            yield from _examine_card(card, settings, run)


def _repository(git_dir: Path) -> str:
    stream = "commit refs/heads/main\ncommitter kernelgate <> 0 +0000\ndata 0\n"
    stream += "".join(f"M 644 inline {name}\ndata {len(text.encode())}\n{text}\n" for name, text in _FILES.items())
    git(git_dir, "init", "--quiet", "--bare", "--template=")
    git(git_dir, "fast-import", "--quiet", stdin=stream.encode())
    return git(git_dir, "rev-parse", "refs/heads/main").stdout.decode().strip()


def _examine_card(card: Card, settings: RunnerSettings, run: Callable[[Task], Measurement]) -> Iterator[Check]:
    if card.is_generic:
        remedy = "so a claim that names one does not match it; state the model in `card`"
        yield Check("card", "warning", f"{card.name} ({card.arch}) names no model, {remedy}")
    elif card.is_gpu:
        yield Check("card", "ok", f"{card.name} ({card.arch})")
    else:
        yield Check(
            "card", "warning", f"no GPU, only {card.name}; if it has one, put nvidia-smi or rocminfo on its PATH"
        )
    device: Literal["cuda", "cpu"] = "cuda" if card.is_gpu else "cpu"
    python = shlex.quote(settings.wrapper_python if settings.wrapper else "python3")
    surveyed = run(Trial("survey", "build", f"{python} survey.py", device=device, timeout=120))
    log = surveyed.new_run.log if surveyed.new_run else ""
    try:
        survey = TypeAdapter(Survey).validate_json(log.rpartition("\n")[2])
    except ValidationError:
        cause = f"a job cannot run Python ({one_line(log[-300:])}); check `wrapper`, `wrapper_python` and `mounts`"
        yield Check("containment", "failed", surveyed.problems[0].message if surveyed.problems else cause)
        return
    yield _containment(surveyed.environment["containment"], survey, card)
    yield _limits(surveyed.environment, survey, settings)
    yield _toolchain(survey, card)
    if _library(card) in survey.tools:
        shape: Shape = {"size": 1 << 24 if card.is_gpu else 1 << 18}
        benchmark = Benchmark(paths=("*",), case=f"{device}.py", device=device, shapes=(shape,), timeout=300)
        yield _noise(run(Comparison("noise", benchmark)))


def _containment(kind: str, survey: Survey, card: Card) -> Check:
    if kind == "none":
        remedy = "install bubblewrap and remove `run_pr_code_uncontained`"
        return Check("containment", "warning", f"none, so pull requests get all of the account's rights; {remedy}")
    leaks = {"the network": survey.network, "the home folder": survey.home, "other GPUs": survey.gpus > card.is_gpu}
    if seen := [name for name, leaked in leaks.items() if leaked]:
        remedy = "tighten `wrapper`" if kind == "wrapper" else "narrow `mounts`"
        return Check("containment", "failed", f"a job sees {' and '.join(seen)}; {remedy}")
    return Check("containment", "ok", f"{kind}: no network, no home folder, no other GPU")


def _limits(environment: Mapping[str, str], survey: Survey, settings: RunnerSettings) -> Check:
    memory, seccomp, limits = environment["memory limit"], environment["seccomp"], settings.limits
    if settings.wrapper:
        seccomp = "on" if survey.seccomp else "off: the wrapper sets none"
    detail = (
        f"seccomp filter {seccomp}; memory {memory}; disk {limits.disk_mb} MiB; output {limits.output_mb} MiB;"
        f" {limits.processes} processes"
    )
    return Check("limits", "warning" if memory.startswith("off") or seccomp.startswith("off") else "ok", detail)


def _library(card: Card) -> str:
    return "torch" if card.is_gpu else "numpy"


def _toolchain(survey: Survey, card: Card) -> Check:
    found = ", ".join(f"{name} {version}" for name, version in survey.tools.items())
    if _library(card) not in survey.tools:
        remedy = "install it, or set `python`"
        return Check(
            "toolchain", "warning", f"{found}; case files and the noise reading need {_library(card)}: {remedy}"
        )
    compiler = "c++" if not card.is_gpu else "hipcc" if card.arch.startswith("gfx") else "nvcc"
    if compiler not in survey.tools:
        remedy = "install it, or add its folder to `mounts` and to PATH in `env`"
        return Check("toolchain", "warning", f"{found}; a job finds no {compiler}: {remedy}")
    return Check("toolchain", "ok", found)


def _noise(measurement: Measurement) -> Check:
    if not measurement.rows:
        problem = measurement.problems[0]
        last_words = one_line(problem.log.strip().rpartition("\n")[2])
        return Check("noise", "failed", f"a trivial kernel gave no timing: {problem.message} {last_words}".strip())
    speed = measurement.rows[0].speed
    reading = f"identical code reads {speed.ratio:.3f}x (95% interval {speed.low:.3f} to {speed.high:.3f})"
    if speed.low < 1 - _NOISY or speed.high > 1 + _NOISY:
        return Check("noise", "warning", f"{reading}, so small claims will be inconclusive; stop other work there")
    return Check("noise", "ok", reading)
