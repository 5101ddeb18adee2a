"""Whatever goes wrong gives a clear result, and never a timing."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.cases import CASE, HONEST, job_for, measure, measure_each, problems, run

FAILURES = {
    "an exception": ("raise ValueError('no such tile')", "crash", "ValueError: no such tile"),
    "a segmentation fault": ("__import__('ctypes').string_at(0)", "crash", "SIGSEGV"),
    "an exit with status 0": ("os._exit(0)", "crash", "status 0"),
    "too much memory": ("np.empty(1 << 50)", "out-of-memory", "MemoryError"),
    "the kernel's killer": ("os.kill(os.getpid(), 9)", "out-of-memory", "killed"),
    "text for an output": ("return 'done'", "bad-output", "a `str`"),
    "no output": ("return ()", "wrong-result", "it gave 0 outputs"),
    "garbage on the channel": ("os.write(4, b'<html>\\n')", "bad-output", "garbage"),
}


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    start = "import os\nprint('last words')\ndef run(x):\n    "
    heads = {failure: start + statement for failure, (statement, *_) in FAILURES.items()}
    return measure_each(tmp_path_factory.mktemp("failures"), heads)


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failing_head_is_named_with_the_end_of_its_log(failures, failure):
    measurement, (_, kind, told) = failures[failure], FAILURES[failure]
    assert problems(measurement) == [(kind, "new")]
    (problem,) = measurement.problems
    assert told in problem.message
    assert "`n=4096` with seed" in problem.message
    assert kind == "wrong-result" or "last words" in problem.log
    assert measurement.rows == ()


def test_a_hang_is_ended_and_the_other_benchmarks_still_report(repo):
    job = job_for(repo, "import time\ndef run(x):\n    time.sleep(600 * (len(x) == 3))\n    return np.tanh(x)")
    (sound,) = job.tasks
    hanging = replace(sound, name="hangs", benchmark=replace(sound.benchmark, shapes=({"n": 3},), timeout=4))
    hung, other = run(repo, replace(job, tasks=(hanging, sound)))
    assert {problem.kind for problem in hung.problems} == {"timeout"}
    assert hung.rows == ()
    assert other.problems == ()
    assert other.rows


def test_a_head_that_cannot_be_imported_fails(repo):
    measurement = measure(repo, "import no_such_module")
    assert problems(measurement) == [("crash", "new")]
    assert "case.py did not load: ModuleNotFoundError" in measurement.problems[0].message


def test_a_failed_build_gives_its_log(repo):
    measurement = measure(repo, "# broken", build="if grep broken kernel.py; then exit 3; fi")
    assert problems(measurement) == [("build-failed", "new")]
    assert "# broken" in measurement.problems[0].log


def test_a_case_that_ignores_its_seed_blames_neither_arm(repo):
    measurement = measure(repo, HONEST, case=CASE.replace("default_rng(seed)", "default_rng()"))
    assert problems(measurement) == [("bad-output", None)]
    assert "draw from `seed` alone" in measurement.problems[0].message


def test_both_trees_can_be_unpacked_at_once(repo, workspace_for):
    """Only Python 3.12 fails this where the threads share a ZipFile."""
    files = {f"data/{number}": f"{number:9000}" for number in range(150)}
    workspace, usual = workspace_for(job_for(repo, HONEST, files=files)), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor() as pool:
            places = list(pool.map(workspace.place, ("old", "new"), ("base", "head")))
    finally:
        sys.setswitchinterval(usual)
    assert all((place.tree / path).read_text() == text for place in places for path, text in files.items())
