"""Puts a case file and two versions of a kernel through the real local runner."""

from textwrap import dedent

from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.benchmark import Benchmark
from runners.job import Comparison, Goal, Job
from runners.run import run_job
from tests.support.repos import Repo

CASE = """
import numpy as np
from kernel import run

def generate_input(seed, n, **rest):
    return np.random.default_rng(seed).standard_normal(n, dtype=np.float32)

def custom_kernel(x):
    return run(x)

def ref_kernel(x):
    return np.tanh(x.astype(np.float64))
"""
HONEST = "def run(x): return np.tanh(x)"
REGRESSION = Goal(0.98, "each")
_DEFAULTS = {"paths": ("kernel.py",), "case": "case.py", "device": "cpu", "shapes": ({"n": 4096},), "processes": 2}


def job_for(repo, new, old=HONEST, case=CASE, files=None, head_files=None, task=None, **settings):
    """`new` and `old` are the text of kernel.py, in which NumPy is imported already."""
    base = repo.commit({"case.py": dedent(case), "kernel.py": _module(old), **(files or {})})
    head = repo.commit({"kernel.py": _module(new), **(head_files or {})})
    harness = {"case.py": repo.git("rev-parse", f"{base}:case.py")}
    return Job(base, head, (Comparison("bench", Benchmark(**_DEFAULTS | settings), harness=harness, **(task or {})),))


def run(repo, job, env=None):
    runner = RunnerSettings(env=env or {})
    return run_job(job, repo.path / ".git", Pool({"local": runner}, attended=True))


def measure(repo, new, env=None, **options):
    (measurement,) = run(repo, job_for(repo, new, **options), env)
    return measurement


def measure_each(folder, heads):
    """Each of the `heads` against HONEST, by its name. They are the tasks of one job, as an agent is slow to start."""
    repo, cases = Repo(folder), [f"{index}/case.py" for index in range(len(heads))]
    kernels = [f"{index}/kernel.py" for index in range(len(heads))]
    base = repo.commit(dict.fromkeys(cases, CASE) | dict.fromkeys(kernels, _module(HONEST)))
    head = repo.commit(dict(zip(kernels, map(_module, heads.values()), strict=True)))
    blob = repo.git("rev-parse", f"{base}:{cases[0]}")
    tasks = (
        Comparison("bench", Benchmark(**_DEFAULTS | {"paths": (kernel,), "case": case}), harness={case: blob})
        for case, kernel in zip(cases, kernels, strict=True)
    )
    return dict(zip(heads, run(repo, Job(base, head, tuple(tasks))), strict=True))


def problems(measurement):
    return [(problem.kind, problem.side) for problem in measurement.problems]


def _module(text):
    return "import numpy as np\n" + dedent(text) + "\n"
