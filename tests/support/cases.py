"""Puts a case file and two versions of a kernel through the real local runner."""

from textwrap import dedent

from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.benchmark import Benchmark
from runners.job import Comparison, Goal, Job
from runners.run import run_job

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


def problems(measurement):
    return [(problem.kind, problem.side) for problem in measurement.problems]


def _module(text):
    return "import numpy as np\n" + dedent(text) + "\n"
