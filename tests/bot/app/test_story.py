"""A pull request's whole life, over HTTP, with real git and real processes."""

from tests.support import kernels

CASE = """\
import numpy as np
from fast.total import total

def generate_input(seed, n):
    return np.random.default_rng(seed).random(n)

def custom_kernel(data):
    return np.asarray(total(data))

def ref_kernel(data):
    return np.asarray(data.sum())
"""
POLICY = """\
benchmarks:
  total:
    paths: [fast/total.py]
    case: bench/total.py
    device: cpu
    shapes: [{n: 2000}]
    processes: 2
"""
FILES = {
    kernels.KERNEL: kernels.CHECKED,
    kernels.POLICY: POLICY,
    "bench/total.py": CASE,
    "fast/total.py": "import time\ndef total(values):\n    time.sleep(0.008)\n    return sum(values)\n",
}
VECTORISED = {"fast/total.py": "def total(values):\n    return values.sum()\n"}


def test_blocked_then_fixed_then_measured_and_approved_then_pushed_again(github, settle, runner):
    project = github.create_repository(FILES)

    pull = project.open_pull(VECTORISED | kernels.LOSES_CHECK, "Vectorise the total", kernels.CLAIM)
    settle()
    assert pull.conclusion == "failure"
    assert "launch-check" in pull.summary and f"{kernels.KERNEL}:{kernels.CHECK_LINE}" in pull.summary
    assert "launch-check" in pull.check["output"]["summary"]
    (comment,) = pull.comments

    pull.push(kernels.RESTORES_CHECK)
    settle()
    assert pull.conclusion == "action_required"
    assert "launch-check" in pull.summary.partition("Resolved since the last push")[2]
    assert not pull.reviews

    command = pull.comment("/rebench")
    settle()
    assert command["reacted"] == ["+1"]
    assert pull.conclusion == "success", pull.summary
    assert "✅ reproduced" in pull.summary
    assert pull.approved == [pull.head]
    assert len(project.runs(pull.head)) == 1

    pull.push({"fast/total.py": "def total(values):\n    return values.sum(axis=0)\n"})
    settle()
    assert [review["state"] for review in pull.reviews] == ["DISMISSED"]
    assert pull.conclusion == "action_required"
    assert pull.comments == [comment, command]
