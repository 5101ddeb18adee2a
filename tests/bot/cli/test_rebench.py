"""Each kind of claim, from its description to its status, with real processes."""

import json
import os
import subprocess
import sys
import venv

import pytest

from tests.support.tools import kernelgate, require

POLICY_PATH = ".github/kernelgate.yml"
POLICY = """\
benchmarks:
  double:
    paths: [kernel.py]
    case: bench/case.py
    device: cpu
    processes: 2
    shapes: [{rows: 16}, {rows: 64}]
    bounds: {rows: [1, 128]}
    knobs: [FAST_PATH]
    baselines: {SlowLib: slowlib_kernel}
"""
CASE = """\
import time
import numpy as np
from kernel import double

def generate_input(seed, rows):
    return np.random.default_rng(seed).standard_normal(rows)

def custom_kernel(data):
    return double(data)

def ref_kernel(data):
    return data * 2

def slowlib_kernel(data):
    time.sleep(0.03)
    return data * 2
"""


def kernel(milliseconds, result="x * 2", name="double"):
    """The simulated clock counts only its sleep."""
    return f"import os, time\n\ndef {name}(x):\n    time.sleep(({milliseconds}) / 1000)\n    return {result}\n"


def rebench(repo, base, head, description, *args):
    if base:
        repo.commit(base)
        repo.branch("topic")
        repo.commit(head)
    refs = ["--repo", repo.path, "--base", "main", "--head", "topic"]
    done = kernelgate("rebench", *refs, "--body", "-", "--format", "json", *args, stdin=f"Change\n\n{description}")
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def with_case(source):
    return {POLICY_PATH: POLICY, "bench/case.py": CASE, "kernel.py": source}


def statuses(report):
    return [claim["status"] for claim in report["claims"]]


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def test_geomean_best_shape_named_shape_and_other_card(repo):
    description = (
        "Geomean speedup 3x.\n\nGeomean speedup 12x.\n\nUp to 8x faster.\n\n8x faster at rows=100.\n\n"
        "8x faster at rows=64.\n\n8x faster at rows=4096.\n\n50x faster on B200."
    )
    head = {"kernel.py": kernel("10 if 60 < len(x) < 70 else 1.5")}
    report = rebench(repo, with_case(kernel(20)), head, description)
    assert statuses(report) == [
        *("reproduced", "refuted", "reproduced", "reproduced"),
        *("refuted", "unverifiable", "unverifiable"),
    ]


def test_a_knob_and_another_implementation(repo):
    head = {"kernel.py": kernel("1 if os.environ.get('FAST_PATH') == '1' else 6")}
    report = rebench(
        repo, with_case(kernel(9)), head, "FAST_PATH=1 is 3x faster than FAST_PATH=0.\n\n3x faster than SlowLib."
    )
    assert (statuses(report), report["verdict"]) == (["reproduced", "reproduced"], "pass")


@pytest.mark.parametrize(
    ("old", "new", "status", "reason"),
    [
        ("x * 2", "x * 2.0000000000000004", "refuted", "The outputs differ, though the baseline agrees with itself"),
        ("x * 2 + int.from_bytes(os.urandom(2)) * 1e-15", "x * 2", "inconclusive", "does not agree with itself"),
    ],
)
def test_bit_identical_is_exact_and_needs_a_steady_base(repo, old, new, status, reason):
    report = rebench(repo, with_case(kernel(3, old)), {"kernel.py": kernel(1, new)}, "Outputs are bit-identical.")
    assert statuses(report) == [status]
    assert reason in report["claims"][0]["reason"]


def test_a_failure_that_the_base_has_too_is_not_blamed_on_the_change(repo):
    report = rebench(repo, with_case(kernel(1, "x * 3")), {"kernel.py": kernel(0, "x * 3")}, "Tidy.")
    assert (report["verdict"], set(kinds(report))) == ("pending", {"pre-existing"})
    assert "outside the tolerance" in report["findings"][0]["message"]


def test_a_benchmark_that_changed_with_its_kernel_runs_on_request_and_never_approves(repo):
    head = {"kernel.py": kernel(1, name="twice"), "bench/case.py": CASE.replace("double", "twice")}
    assert rebench(repo, with_case(kernel(8)), head, "2x faster.")["verdict"] == "blocked"
    report = rebench(repo, None, None, "2x faster.", "--supplied")
    assert (statuses(report), report["claims"][0]["supplied_by_pr"]) == (["reproduced"], True)
    assert (report["verdict"], report["approve"], report["neutral"]) == ("pending", False, False)


def test_a_commit_that_is_older_than_its_benchmark_is_measured_from_a_trusted_branch(repo):
    repo.commit({"kernel.py": kernel(8)})
    repo.branch("topic")
    repo.commit({"kernel.py": kernel(1)})
    repo.branch("later")
    repo.commit(with_case(kernel(1)))
    (missing,) = rebench(repo, None, None, "2x faster.", "--config", repo.path / POLICY_PATH)["unmeasured"]
    assert "--trusted" in missing["remedy"]
    assert statuses(rebench(repo, None, None, "2x faster.", "--trusted", "later")) == ["reproduced"]


def test_the_kernels_run_in_the_python_that_is_named(repo, tmp_path):
    venv.create(tmp_path / "bare")
    report = rebench(repo, with_case(kernel(1)), {"kernel.py": kernel(0)}, "", "--python", tmp_path / "bare/bin/python")
    assert report["verdict"] == "pending"
    assert "No module named 'numpy'" in json.dumps(report["findings"])


def test_a_deterministic_metric_is_compared_exactly(repo):
    policy = (
        "benchmarks:\n  model: {paths: [cost], command: cat cost, deterministic: true,\n"
        "    format: pattern, pattern: '(?P<value>\\d+) cycles', better: lower}\n"
    )
    description = "Predicted cycles drop from 1000 to 500.\n\nPredicted cycles drop from 1000 to 460."
    report = rebench(repo, {POLICY_PATH: policy, "cost": "1000 cycles"}, {"cost": "500 cycles"}, description)
    assert statuses(report) == ["reproduced", "refuted"]
    assert report["claims"][0]["measured"] == {"ratio": 2, "low": 2, "high": 2}


@pytest.mark.parametrize(
    ("test", "status"),
    [
        ("from tiles import count\n\ndef test_ragged():\n    assert count(9) == 2\n", "reproduced"),
        ("from tiles import count\n\ndef test_even():\n    assert count(8) == 1\n", "refuted"),
        ("from tiles import TILE\n\ndef test_tile():\n    assert TILE == 8\n", "inconclusive"),
    ],
    ids=["fails before", "passes before", "not collected before"],
)
def test_a_fixs_tests_must_really_fail_on_the_base(repo, test, status):
    base = {POLICY_PATH: "fixes: {test: 'python -m pytest {tests}'}", "tiles.py": "def count(n):\n    return n // 8\n"}
    head = {"tiles.py": "TILE = 8\n\ndef count(n):\n    return -(-n // TILE)\n", "tests/test_tiles.py": test}
    assert statuses(rebench(repo, base, head, "Adds a test that fails without the change.")) == [status]


def test_a_build_that_fails_before_and_compiles_after(repo):
    require("g++")
    base = {POLICY_PATH: "fixes: {build: g++ -c tile.cc}", "tile.cc": "int tile[136 % 64 ? -1 : 1];\n"}
    report = rebench(repo, base, {"tile.cc": "int tile[136 % 8 ? -1 : 1];\n"}, "This did not compile before.")
    assert (statuses(report), report["verdict"], report["approve"]) == (["reproduced"], "pass", True)


def test_sigterm_leaves_no_copy_of_the_trees(repo, tmp_path):
    repo.commit(with_case(kernel(0)))
    head = repo.commit({"kernel.py": kernel(600_000)})
    (folder := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-c", "from bot.cli.main import main; main()", "rebench", "--repo", repo.path]
    command += ["--base", f"{head}~", "--head", head]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env={**os.environ, "TMPDIR": str(folder)}) as process:
        process.stderr.readline()
        assert list(folder.iterdir())
        process.terminate()
    assert (process.returncode, list(folder.iterdir())) == (143, [])
