import subprocess

import pytest

from runners.agent.process import Finished
from runners.agent.trial import judge
from tests.support.python import REAL_PYTHON

PYTEST = f"{REAL_PYTHON} -m pytest -p no:cacheprovider"
UNITTEST = f"{REAL_PYTHON} -m unittest"
CASE = "import unittest\nclass T(unittest.TestCase):\n"


def judged(log, status, kind="test"):
    return judge(kind, Finished(status, stdout=log.encode(), log=log))


def really(command, folder, kind="test"):
    env = {"PATH": "/usr/bin:/bin", "COLUMNS": "300", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(f"exec 2>&1\n{command}", shell=True, cwd=folder, env=env, capture_output=True, text=True)
    return judged(done.stdout, done.returncode, kind)


@pytest.mark.parametrize(
    ("command", "source", "outcome", "names"),
    [
        (PYTEST, "def test_a(): pass\ndef test_b(): assert 0", "failed", ["test_it.py::test_b"]),
        (f"{PYTEST} -q --color=yes | cat", "def test_b(): assert 0", "failed", ["test_it.py::test_b"]),
        (PYTEST, "import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip()", "passed", []),
        (PYTEST, "from os import brand_new\ndef test_a(): pass", "broken", []),
        (PYTEST, "def test_a():\n    import brand_new", "broken", []),
        (f"{PYTEST} -qq", "import pytest\ndef test_a(): pytest.skip('no card')", "broken", []),
        (f"{PYTEST} -k other", "def test_a(): pass", "broken", []),
        (f"{PYTEST} test_gone.py", "", "broken", []),
        (UNITTEST, CASE + "    def test_a(self): pass", "passed", []),
        (UNITTEST, CASE + "    def test_a(self): 1 / 0", "failed", ["test_a (test_it.T.test_a)"]),
        (UNITTEST, CASE + "    def test_a(self): self.skipTest('no card')", "broken", []),
        (UNITTEST, "import brand_new", "broken", []),
        (UNITTEST, "", "broken", []),
        (f"{REAL_PYTHON} test_it.py", "assert 1 == 2", "failed", []),
        (f"{REAL_PYTHON} test_it.py", "import os; os.abort()", "failed", []),
        (f"{REAL_PYTHON} test_it.py", "import brand_new", "broken", []),
        (f"{REAL_PYTHON} test_it.py", "", "passed", []),
        (f"{REAL_PYTHON} -m no_such_runner", "", "broken", []),
        ("no-such-program", "", "broken", []),
    ],
)
def test_real_python_runs(tmp_path, command, source, outcome, names):
    (tmp_path / "test_it.py").write_text(source + "\n")
    run = really(command, tmp_path)
    assert (run["outcome"], run["failed_tests"]) == (outcome, names), run["log"]


GTEST = "[==========] Running tests.\n[ RUN      ] Gemm.tail\n"
DOCTEST = (
    "[doctest] test cases: {} | {} passed | {} failed | 2 skipped\n[doctest] assertions: 9 | {} passed | 0 failed |"
)
RULE = "-" * 79
CTEST = "1/2 Test #1: ok ......   Passed    0.00 sec\n2/2 Test #2: gemm ......{}   0.00 sec\n"


@pytest.mark.parametrize(
    ("log", "status", "outcome", "names"),
    [
        (GTEST + "[       OK ] Gemm.tail (0 ms)\n[  PASSED  ] 1 test.", 0, "passed", []),
        (
            GTEST + "[  FAILED  ] Gemm.tail (0 ms)\n[  FAILED  ] 1 test\n[  FAILED  ] Gemm.tail",
            1,
            "failed",
            ["Gemm.tail"],
        ),
        (GTEST, 134, "failed", ["Gemm.tail"]),
        (GTEST + "[  SKIPPED ] Gemm.tail (0 ms)\n[  PASSED  ] 0 tests.", 0, "broken", []),
        (GTEST + "[       OK ] Gemm.tail (0 ms)\n[  PASSED  ] 1 test.\nERROR SUMMARY: 1 error", 9, "failed", []),
        (DOCTEST.format(1, 1, 0, 9), 0, "passed", []),
        ("TEST CASE:  odd rows\n" + DOCTEST.format(1, 0, 1, 8), 1, "failed", ["odd rows"]),
        (DOCTEST.format(0, 0, 0, 0), 0, "broken", []),
        (DOCTEST.format(1, 1, 0, 0), 0, "broken", []),
        ("All tests passed (3 assertions in 1 test case)", 0, "passed", []),
        (f"{RULE}\nodd rows\n{RULE}\ntest cases: 2 | 1 passed | 1 failed", 1, "failed", ["odd rows"]),
        ("test cases: 2 | 1 passed | 1 failed as expected", 0, "passed", []),
        ("test cases: 1 | 1 skipped\nassertions: - none -", 4, "broken", []),
        ("No test cases matched 'x'\nNo tests ran", 0, "broken", []),
        (CTEST.format("***Skipped"), 0, "passed", []),
        (CTEST.format("***Failed"), 8, "failed", ["gemm"]),
        (CTEST.format("Subprocess aborted***Exception:"), 8, "failed", ["gemm"]),
        (CTEST.format("***Not Run") + "\t  2 - gemm (Not Run)", 8, "broken", []),
        (CTEST.format("***Failed") + "1 error in 0.10s", 8, "broken", []),
        ("No tests were found!!!", 0, "broken", []),
        ('gemm.cu(12): error: identifier "tile" is undefined', 2, "broken", []),
        ("Killed", 137, "broken", []),
    ],
)
def test_native_frameworks(log, status, outcome, names):
    run = judged(log, status)
    assert (run["outcome"], run["failed_tests"]) == (outcome, names)


@pytest.mark.parametrize(
    ("log", "status", "outcome"),
    [
        ("", 0, "passed"),
        ('gemm.cu(12): error: identifier "tile" is undefined', 2, "failed"),
        ("make: nvcc: No such file or directory\nmake: *** [Makefile:2: all] Error 127", 2, "broken"),
        ("make: *** No rule to make target 'gemm'.  Stop.", 2, "broken"),
    ],
)
def test_a_build_fails_only_where_the_compiler_ran(log, status, outcome):
    assert judged(log, status, "build")["outcome"] == outcome


def test_a_hang_is_broken_and_says_so():
    run = judge("test", Finished(137, timed_out=True, log="collecting", seconds=30))
    assert (run["outcome"], run["log"]) == ("broken", "collecting\nkernelgate: it was ended after 30 s")
