"""Repositories with tests or scripts and no policy, put through the real command."""

import json
import subprocess
import sys
from textwrap import dedent

from tests.support.python import without_pytest
from tests.support.tools import kernelgate

# By the simulated clock, one is exactly ten times as fast as the other.
SLOW = """
import time
import numpy as np

def softmax(x, scale=1.0):
    time.sleep(len(x) * 1e-5)
    out = np.empty_like(x)
    for i, row in enumerate(x):
        e = np.exp((row - row.max()) * scale)
        out[i] = e / e.sum()
    return out
"""
FAST = """
import time
import numpy as np

def softmax(x, scale=1.0):
    time.sleep(len(x) * 1e-6)
    e = x - x.max(axis=1, keepdims=True)
    e *= scale
    np.exp(e, out=e)
    e /= e.sum(axis=1, keepdims=True)
    return e
"""
TEST = """
import numpy as np
import pytest
from ops.softmax import softmax

@pytest.mark.parametrize("cols", [16, 33])
def test_rows_sum_to_one(cols):
    x = np.random.default_rng(0).standard_normal((12, cols), dtype=np.float32)
    np.testing.assert_allclose(softmax(x).sum(axis=1), 1, rtol=1e-5)
"""
PROJECT = {"src/ops/__init__.py": "", "src/ops/softmax.py": SLOW, "tests/test_softmax.py": TEST}
PLAIN_TEST = """
import numpy as np
from ops.softmax import softmax

def test_rows_sum_to_one():
    x = np.random.default_rng(0).standard_normal((12, 16), dtype=np.float32)
    np.testing.assert_allclose(softmax(x).sum(axis=1), 1, rtol=1e-5)
"""
PLAIN_PROJECT = PROJECT | {"tests/test_softmax.py": PLAIN_TEST}
QUICK = "recording: {rows: 1, processes: 2}\n"


def rebench(repo, base, head, description="Tidy up", *options, policy=QUICK):
    """`base` and `head` are files to commit. The policy only makes the run shorter."""
    files = {**base, **({".github/kernelgate.yml": policy} if policy else {})}
    commits = [repo.commit({path: text and dedent(text) for path, text in each.items()}) for each in (files, head)]
    return run(repo, *commits, description, *options, afresh=False)


def rebench_plainly(repo, base, head, description="Tidy up", **policy):
    """For tests that need nothing of pytest."""
    return rebench(repo, base, head, description, "--python", without_pytest(), **policy)


def run(repo, base, head, description="Tidy up", *options, afresh=True):
    arguments = ["rebench", "--repo", repo.path, "--base", base, "--head", head, "--body", "-", "--format", "json"]
    done = kernelgate(*arguments, *options, stdin=description, afresh=afresh)
    assert done.returncode in (0, 1) and done.stdout, done.stderr
    return json.loads(done.stdout) | {"progress": done.stderr}


def fails_on_the_head_alone(repo, lines, python=sys.executable):
    """Runs a reproducer as its reader would, on the last two commits."""

    def fails(commit):
        repo.checkout(commit)
        return subprocess.run([python, "-B", "-c", "\n".join(lines)], cwd=repo.path).returncode != 0

    return not fails("main~") and fails("main")


def kinds(answer):
    return [(each["kind"], each["severity"]) for each in answer["findings"] if each["rule"] == "rebench"]


def rows(answer):
    return [row for measurement in answer["measurements"] for row in measurement["rows"]]


def coverage(answer):
    return {each["name"]: (each["timed"], each["checked"], each["reason"]) for each in answer["coverage"]}


def statuses(answer):
    return [claim["status"] for claim in answer["claims"]]
