import re
from collections import Counter
from itertools import pairwise

import pytest

from runners.agent.case import compare, sampling
from runners.cases import describe
from tests.support.cases import CASE, HONEST, REGRESSION, job_for, measure, problems
from tests.support.repos import Repo


@pytest.fixture(scope="module")
def gain(tmp_path_factory):
    """In a tree whose packages are named as kernelgate's own, and with two shapes from claims."""
    files = {"runners/agent.py": "ONE = 1", "rules/__init__.py": "TWO = 2", "src/bot/cli.py": "THREE = 3"}
    case = "from runners.agent import ONE\nfrom rules import TWO\nfrom bot.cli import THREE\n" + CASE
    case += "def flops(n): return 3 * n\ndef bytes_moved(n): return 8 * n\n"
    slow, fast = (
        f"import time\ndef run(x): return time.sleep({cost} if len(x) == 4096 else 1e-3) or np.tanh(x)"
        for cost in (3e-4, 1e-4)
    )
    task = {"goals": (REGRESSION,), "extra_shapes": ({"n": 100}, {"n": -1})}
    return measure(
        Repo(tmp_path_factory.mktemp("gain")), fast, old=slow, case=case, files=files, processes=3, task=task
    )


def test_a_tree_may_have_packages_named_as_kernelgates_own(gain):
    assert gain.problems == ()
    assert gain.rows


def test_a_true_gain_is_measured_across_processes(gain):
    row, _ = gain.rows
    assert (row.name, row.unit) == ("n=4096", "µs")
    assert len(row.old_samples) == len(row.new_samples) == 3
    assert (row.old, row.new, row.speed.ratio) == pytest.approx((300, 100, 3))
    assert 1 < row.joint.low < row.speed.low < row.speed.ratio < row.speed.high < row.joint.high
    assert gain.geomean.low > 1
    assert all(0 <= accuracy.new_error < 1e-6 for accuracy in gain.accuracy)


def test_a_wrong_result_names_the_shape_the_seed_and_the_worst_element(repo):
    wrong = """
    def run(x):
        y = np.tanh(x)
        y[17] = 5
        return y
    """
    measurement = measure(repo, wrong)
    assert problems(measurement) == [("wrong-result", "new")]
    message = measurement.problems[0].message
    assert "`n=4096` with seed " in message
    assert "1 of 4096 elements" in message
    assert "output[17] = 5," in message
    assert measurement.rows == ()


def test_rows_carry_the_rate_and_the_method_and_a_claims_shape_stays_out_of_the_geomean(gain):
    listed, extra = gain.rows  # the case cannot make the third shape
    assert (listed.extra, extra.extra) == (False, True)
    assert gain.geomean.ratio == pytest.approx(listed.speed.ratio) != extra.speed.ratio
    teraflops, gigabytes = re.fullmatch(r"(\S+) TFLOP/s, (\S+) GB/s", listed.rate).groups()
    assert float(teraflops) == pytest.approx(3 * 4096 / listed.new / 1e6, rel=1e-3)
    assert float(gigabytes) == pytest.approx(8 * 4096 / listed.new / 1e3, rel=1e-3)
    assert re.fullmatch(r"host clock, \d+ calls? a sample, warm cache", listed.method)
    assert {"python", "numpy", "looks", "containment"} <= gain.environment.keys()


def test_only_an_unclear_shape_is_sampled_in_fresh_processes(repo, workspace_for, monkeypatch):
    monkeypatch.setattr(sampling, "open_rows", lambda *_, **__: {1})
    job = job_for(repo, HONEST, shapes=({"n": 1}, {"n": 2}), budget=100)
    result = compare.run(describe(job.tasks[0]), workspace_for(job))
    assert result["problems"] == []
    assert result["environment"]["looks"] == "4"
    assert [(len(row["old"]), len(row["new"])) for row in result["rows"]] == [(2, 2), (6, 6)]


def test_processes_take_shuffled_turns_and_none_has_two_running(repo, workspace_for, monkeypatch):
    turns, visit = [], sampling.Sampler._visit

    def noted(sampler, worker, timing):
        if sampler.looks and timing in sampler._timings:
            turns.append(worker)
        return visit(sampler, worker, timing)

    monkeypatch.setattr(sampling.Sampler, "_visit", noted)
    job = job_for(repo, HONEST, shapes=tuple({"n": 1, "name": name} for name in "abcd"), budget=100)
    compare.run(describe(job.tasks[0]), workspace_for(job))
    assert sorted(Counter(turns).values()) == [12] * 4
    assert len({tuple(turns[start : start + 4]) for start in range(0, 48, 4)}) > 2
    assert all(one is not other for one, other in pairwise(turns))


def test_a_kernel_may_work_in_place_or_fill_a_buffer(repo):
    case = """
    import numpy as np
    from kernel import run

    def generate_input(seed, n, how):
        return how, np.random.default_rng(seed).standard_normal(n), np.empty(n)

    def custom_kernel(data):
        how, x, out = data
        if how == "buffer":
            return run(x, out)
        run(x, x)
        run(x, out)

    def ref_kernel(data):
        how, x, out = data
        if how == "buffer":
            return np.tanh(x)
        x[:] = np.tanh(x)
        out[:] = np.tanh(x)
    """
    kernel = "def run(x, out): return np.tanh(x, out=out)"
    shapes = ({"n": 500, "how": "buffer"}, {"n": 500, "how": "in place"})
    measurement = measure(repo, kernel, old=kernel, case=case, shapes=shapes)
    assert measurement.problems == ()
    assert len(measurement.rows) == 2
