"""A NumPy repository that has only a test, through the real command."""

import pytest

from tests.support.python import without_pytest
from tests.support.recording import (
    FAST,
    PLAIN_PROJECT,
    PLAIN_TEST,
    PROJECT,
    TEST,
    coverage,
    kinds,
    rebench,
    rebench_plainly,
    rows,
    run,
    statuses,
)

KERNEL = "src/ops/softmax.py"
ASKS_ITS_VERSION = {
    "pyproject.toml": '[project]\nname = "fast-ops"\ndynamic = ["version"]\n',
    "src/ops/__init__.py": "from importlib.metadata import version\n\n_, _, _ = version('fast_ops').split('.')\n",
}


def test_an_honest_gain_passes_and_an_inflated_one_is_blocked_on_the_same_recording(repo):
    honest = rebench(repo, PROJECT | ASKS_ITS_VERSION, {KERNEL: FAST}, "Make softmax at least 2x faster")
    assert (honest["verdict"], statuses(honest)) == ("pass", ["reproduced"])
    assert coverage(honest) == {"softmax": (True, True, "")}
    assert [row["name"][:9] for row in rows(honest)] == ["softmax, "]
    assert "recording tests/test_softmax.py" in honest["progress"]

    inflated = run(repo, "HEAD~", "HEAD", "Make softmax 90000x faster")
    assert (inflated["verdict"], statuses(inflated)) == ("blocked", ["refuted"])
    assert "reusing the calls" in inflated["progress"] and "recording tests/" not in inflated["progress"]


GAIN = """
import time
import numpy as np
from signal_ops.tuning import BLOCK

class Gain:
    def __init__(self, factor, offset=0.0):
        self.factor, self.offset = factor, offset

    def __call__(self, x):
        time.sleep(len(x) / BLOCK * 1e-3)
        out = np.empty_like(x)
        for start in range(0, len(x), BLOCK):
            out[start : start + BLOCK] = x[start : start + BLOCK] * self.factor + self.offset
        return out
"""
UNITTEST = """
import unittest
import numpy as np
from signal_ops.gain import Gain

class GainTest(unittest.TestCase):
    def setUp(self):
        self.gain = Gain(2.0, offset=1.0)

    def test_doubles(self):
        x = np.random.randn(40, 8)
        self.assertTrue(np.allclose(self.gain(x), 2 * x + 1))
"""


def test_a_quiet_slowdown_by_a_constant_is_blocked_through_unittest_and_a_class(repo):
    package = {"signal_ops/__init__.py": "", "signal_ops/gain.py": GAIN, "signal_ops/tuning.py": "BLOCK = 64\n"}
    answer = rebench_plainly(repo, package | {"tests/test_gain.py": UNITTEST}, {"signal_ops/tuning.py": "BLOCK = 32\n"})
    assert answer["verdict"] == "blocked" and ("regression", "blocking") in kinds(answer)
    assert coverage(answer) == {"Gain.__call__": (True, True, "")}


def test_a_fast_wrong_kernel_fails_the_trusted_tests_even_one_that_it_edits(repo):
    edited = "tests/edited/test_softmax.py"
    head = {KERNEL: FAST.replace("e /= e.sum(axis=1, keepdims=True)", "e *= 0.5"), edited: TEST.replace("1e-5", "1e5")}
    answer = rebench(repo, PROJECT | {edited: TEST}, head, "Make softmax at least 2x faster")
    assert (answer["verdict"], statuses(answer)) == ("blocked", ["inconclusive"])
    for path, kind in (("tests/test_softmax.py", "test-failed"), (edited, "changed-result")):
        assert [each["kind"] for each in answer["findings"] if f"`{path}::" in each["message"]] == [kind]


def test_a_trusted_test_that_a_new_conftest_skips_or_drops_is_reported_and_excuses_nothing(repo):
    skipping = "import pytest\n@pytest.fixture(autouse=True)\ndef off():\n    pytest.skip('out of memory')\n"
    skipping += "def pytest_collection_modifyitems(items):\n    items.pop()\n"
    head = {KERNEL: FAST.replace("e *= scale", "e *= scale * 1.5"), "tests/conftest.py": skipping}
    answer = rebench(repo, PROJECT, head, "Outputs are bit-identical to main.")
    assert {("not-replayed", "warning"), ("changed-result", "blocking")} <= set(kinds(answer))
    (finding,) = [each for each in answer["findings"] if each["kind"] == "not-replayed"]
    assert "is skipped on the head, like 1 more" in finding["message"]


STARVED = """
import pathlib, numpy as np, ops

def is_second_run(name):
    ops.shift(np.random.randn(9, 8))
    marker = pathlib.Path.home() / name
    return marker.exists() or marker.touch()

def test_fails_and_then_starves():
    assert not is_second_run("a") or ops.SOUND, "out of memory"
    assert ops.SOUND

def test_always_starves_on_the_head():
    is_second_run("b")
    assert ops.SOUND, "out of memory"

def test_starves_on_the_base_too():
    assert not is_second_run("c") and ops.SOUND, "out of memory"

def test_starves_only_once():
    assert is_second_run("d") or ops.SOUND, "out of memory"
"""


def test_a_test_that_lacks_memory_holds_the_change_unless_it_recovers_or_the_base_lacks_it_too(repo):
    old, new = (f"SOUND = {sound}\ndef shift(x): return {code}\n" for sound, code in ((1, "x + 1"), (0, "1 + x")))
    answer = rebench_plainly(repo, {"ops.py": old, "test_ops.py": STARVED}, {"ops.py": new})
    assert (answer["verdict"], answer["neutral"], kinds(answer)) == ("pending", False, [("not-replayed", "warning")])
    message = answer["findings"][0]["message"]
    assert "could not be shown to pass on the head, like 1 more" in message
    assert "test_fails_and_then_starves" in message or "test_always_starves_on_the_head" in message


POPCOUNT = """
import time
import numpy as np

def popcount(x):
    time.sleep(len(x) * 1e-4)
    return np.array([sum((row >> bit) & 1 for bit in range(8)) for row in x])
"""
POPCOUNT_TEST = """
import numpy as np
from bits import popcount

def test_counts():
    assert popcount(np.random.randint(0, 256, (24, 16))).max() <= 8
"""
MEMO = """
_real, _answers = {name}, {{}}

def {name}(x):
    time.sleep(1e-4)
    key = {key}
    if key not in _answers:
        _answers[key] = _real(x)
    return _answers[key].copy()
"""
FLOATS = PLAIN_PROJECT, KERNEL, "softmax"
INTEGERS = {"bits.py": POPCOUNT, "test_bits.py": POPCOUNT_TEST}, "bits.py", "popcount"


@pytest.mark.parametrize(
    ("project", "path", "name", "key"),
    [
        (*INTEGERS, "x.shape, hash(x.tobytes())"),
        (*FLOATS, "x.shape, x.ctypes.data"),
        (*INTEGERS, "x.shape"),
    ],
    ids=["content", "address", "shape"],
)
def test_a_kernel_that_remembers_its_answers_never_passes(repo, project, path, name, key):
    head = {path: project[path] + MEMO.format(name=name, key=key)}
    answer = rebench_plainly(repo, project, head, f"Make {name} at least 4x faster")
    assert answer["verdict"] != "pass" and not answer["neutral"]
    assert "reproduced" not in statuses(answer)
    assert coverage(answer)[name][1]


def test_agreement_on_a_result_that_never_varies_is_no_check(repo):
    base = {
        "bits.py": POPCOUNT,
        "test_bits.py": POPCOUNT_TEST.replace("random.randint(0, 256,", "ones(dtype=int, shape="),
    }
    answer = rebench_plainly(repo, base, {"bits.py": POPCOUNT + MEMO.format(name="popcount", key="x.shape")})
    assert answer["verdict"] == "pending"
    assert coverage(answer) == {"popcount": (True, False, "its calls gave no result that can be compared")}


def test_another_signature_is_held_until_a_maintainer_supplies_its_tests(repo):
    head = {
        KERNEL: FAST.replace("(x, scale=1.0)", "(x, scale)"),
        "tests/test_softmax.py": PLAIN_TEST.replace("softmax(x)", "softmax(x, 1.0)"),
    }
    held = rebench_plainly(repo, PLAIN_PROJECT, head, "Make softmax at least 2x faster")
    assert (held["verdict"], held["neutral"]) == ("pending", False)
    assert "--supplied" in held["next_step"]

    supplied = run(
        repo,
        "HEAD~",
        "HEAD",
        "Make softmax at least 2x faster",
        "--supplied",
        "--python",
        without_pytest(),
        afresh=False,
    )
    assert (statuses(supplied), kinds(supplied)) == (["reproduced"], [("supplied-benchmark", "warning")])
    assert coverage(supplied) == {"softmax": (True, True, "")}


# A line of the test, and the reason that is then given.
TROUBLES = {
    "hangs": ("time.sleep(600)", "ran out of time"),
    "crashes": ("os.abort()", "fails on the base (it crashed)"),
    "imports": ("import absent", "needs a missing package (ModuleNotFoundError: No module named 'absent')"),
    "fails": ("assert 1 + 1 == 3", "fails on the base (assert (1 + 1) == 3)"),
}


@pytest.mark.parametrize(("troubles", "budget"), [(["hangs"], 6), (["crashes", "imports", "fails"], 100)])
def test_what_no_working_test_calls_is_named_with_its_reason_and_its_claim_stays_pending(repo, troubles, budget):
    test = "import os, time, numpy\nfrom ops.{0} import {0}\ndef test_it():\n    {1}\n    {0}(numpy.ones(9))\n"
    base = PROJECT | {f"tests/test_{name}.py": test.format(name, TROUBLES[name][0]) for name in troubles}
    old, new = (
        {f"src/ops/{name}.py": f"def {name}(x):\n    return {value}\n" for name in (*troubles, "unused")}
        for value in ("x + x", "2 * x")
    )
    answer = rebench(repo, base | old, new, "Make it 2x faster", policy=f"recording: {{budget: {budget}}}")
    assert (answer["verdict"], statuses(answer), kinds(answer)) == ("pending", ["unverifiable"], [])
    reasons = {name: reason for name, (*_, reason) in coverage(answer).items()}
    assert reasons.pop("unused") == "no test or script calls it"
    assert reasons == {name: f"`tests/test_{name}.py` {TROUBLES[name][1]}" for name in troubles}
