"""Tests and scripts as people write them, each through the process that records."""

import json
import subprocess
from textwrap import dedent

import pytest

from runners.agent import bytecode
from tests.support.python import REAL_PYTHON, without_pytest
from tests.support.tools import ROOT

LIBRARY = "import numpy as np\n\ndef scale(x, by=2.0):\n    return x * by\n"
WATCHED = [{"id": "ops.py::scale", "path": "ops.py", "lines": [[3, 4]], "branches": []}]
IMPORTS = "import numpy as np\nfrom ops import scale\n"
TEST = IMPORTS + "def test_it():\n    scale(np.ones((5, 7)))\n"


@pytest.fixture
def record(tmp_path):
    def record(kind, files, patience=60, has_pytest=True):
        """Runs the first of the `files`."""
        for path, text in {"ops.py": LIBRARY, **files}.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(dedent(text))
        order = {
            "do": "record",
            "source": {"path": next(iter(files)), "kind": kind, "tests": {}},
            "watched": WATCHED,
            "folders": [],
            "roots": [],
            "names": ["ops.py::scale"],
            "patience": patience,
            "seconds": 30,
            "outbox": str(tmp_path),
        }
        done = subprocess.run(
            [REAL_PYTHON if has_pytest else without_pytest(), ROOT / "runners/agent/record/inside/start.py"],
            input=json.dumps(order) + "\n",
            env={"HOME": str(tmp_path), "OMP_NUM_THREADS": "1", bytecode.VARIABLE: str(tmp_path / "bytecode")},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return [*map(json.loads, done.stdout.splitlines())]

    return record


def shapes(events):
    return {tuple(event["arrays"][0]["shape"]) for event in events if "call" in event and event["reached"]}


def outcomes(events):
    return {e["case"].rpartition(":")[2]: (e["outcome"], e["reason"]) for e in events if "outcome" in e}


def endings(events):
    return [event["reason"] for event in events if "ended" in event]


SCRIPTS = {
    "plain": "for rows in (5,):\n    print(scale(np.ones((rows, 1024))))",
    "sys.argv": "scale(np.ones((5, int(sys.argv[1]))))",
    "required arguments": """
        parser.add_argument("op", choices=["shift", "scale"])
        parser.add_argument("--cols", type=int, required=True)
        parser.add_argument("--dtype", required=True)
        parser.add_argument("--rows", type=int, default=5)
        a = parser.parse_args()
        globals()[a.op](np.ones((a.rows, a.cols), a.dtype))
    """,
    "arguments passed on": """
        parser.add_argument("cols", type=int)
        scale(np.ones((5, parser.parse_args(sys.argv[1:]).cols)))
    """,
    "subcommands": """
        commands = parser.add_subparsers(dest="op")
        for name in ("shift", "scale"):
            commands.add_parser(name).add_argument("--cols", type=int, required=True)
        a = parser.parse_args()
        globals()[a.op](np.ones((5, a.cols)))
    """,
    "one of two arguments": """
        either = parser.add_mutually_exclusive_group(required=True)
        either.add_argument("--cols", type=int)
        either.add_argument("--all", action="store_true")
        scale(np.ones((5, parser.parse_args().cols)))
    """,
    "timeit on text": "timeit.timeit('scale(x)', 'x = np.ones((5, 1024))', number=10**9, globals=globals())",
    "timeit with a setup": """
        held = []
        timeit.Timer(lambda: scale(held[0]), setup=lambda: held.append(np.ones((5, 1024)))).autorange()
    """,
    "relative import": "from .sizes import SHAPE\nscale(np.ones(SHAPE))\nsys.exit(0)",
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_script_runs_unaided(record, script):
    start = IMPORTS + "import sys, timeit\n"
    start += "import argparse\nparser = argparse.ArgumentParser()\n" * ("parser" in script)
    events = record("script", {"perf/run.py": start + dedent(script), "perf/sizes.py": "SHAPE = 5, 1024"})
    assert (shapes(events), endings(events)) == ({(5, 1024)}, [])


def test_pytest_benchmark_files_run_once_under_a_strict_configuration(record):
    test = """
        import pytest

        @pytest.mark.benchmark(group="scale")
        @pytest.mark.timeout(5)
        def test_call(benchmark):
            assert benchmark(scale, np.ones((5, 7)), by=3.0).max() == 3

        def test_pedantic(benchmark):
            benchmark.pedantic(scale, setup=lambda: ((np.ones((6, 7)),), {}), rounds=10**9)
    """
    settings = """
        [pytest]
        addopts = --cov --benchmark-only -n 8
        required_plugins = pytest-benchmark pytest-timeout
        filterwarnings = error
        strict = true
        timeout = 300
    """
    hook = "def pytest_benchmark_update_json(config, benchmarks, output_json): pass"
    events = record("test", {"perf/speed.py": IMPORTS + dedent(test), "pytest.ini": settings, "conftest.py": hook})
    assert (shapes(events), endings(events)) == ({(5, 7), (6, 7)}, [])


@pytest.mark.parametrize("has_pytest", [True, False])
def test_unittest_cases_that_hang_fail_or_skip_leave_the_others_to_run(record, has_pytest):
    test = """
        import time, unittest

        class Scale(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.x = np.ones((5, 7))

            def test_1_fails(self):
                np.testing.assert_allclose(self.x, 3)

            @unittest.skip("not here")
            def test_2_skips(self): ...

            def test_3_passes(self):
                scale(self.x)

            def test_4_hangs(self):
                while True:
                    try:
                        time.sleep(60)
                    except Exception:
                        pass
    """
    events = record("test", {"tests/test_ops.py": IMPORTS + dedent(test)}, patience=10, has_pytest=has_pytest)
    told = outcomes(events)
    assert shapes(events) == {(5, 7)}
    assert told.pop("test_1_fails") == ("failed", "AssertionError: Not equal to tolerance rtol=1e-07, atol=0")
    assert told == {
        "test_2_skips": ("skipped", "not here"),
        "test_3_passes": ("passed", ""),
        "test_4_hangs": ("skipped", "it ran out of time"),
    }


def test_a_package_that_a_conftest_lacks_is_named(record):
    (reason,) = endings(record("test", {"tests/test_ops.py": TEST, "tests/conftest.py": "import absent"}))
    assert "No module named 'absent'" in reason


def test_a_file_that_does_not_compile_is_told_by_its_error(record):
    assert endings(record("test", {"test_ops.py": TEST, "ops.py": "x = = 1"})) == ["SyntaxError: invalid syntax"]


def test_of_thousands_of_cases_a_few_run_and_they_cover_every_option(record):
    test = """
        import pytest

        @pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
        @pytest.mark.parametrize("by", [0.5, 3.0])
        @pytest.mark.parametrize("rows", range(1, 301))
        def test_it(rows, by, dtype):
            scale(np.ones((rows, 7), dtype), by)
    """
    calls = [event for event in record("test", {"test_ops.py": IMPORTS + dedent(test)}) if "call" in event]
    assert len(calls) <= 16
    assert len({(call["options"]["by"], call["arrays"][0]["dtype"]) for call in calls}) == 6


def test_the_outermost_call_is_kept_but_not_a_librarys_own_helper_for_testing(record):
    library = """
        from ops import scale

        def verify_tokens(x):
            return scale(x) > 1

        def verify_results(x):
            assert scale(x).any()

        def apply(function, x):
            return function(x)
    """
    script = """
        import numpy as np, library, ops
        library.verify_tokens(np.ones(5))
        library.verify_results(np.ones(6))
        library.apply(lambda x: ops.scale(x), np.ones(7))
    """
    events = record("script", {"perf/run.py": script, "library.py": library})
    calls = {(event["title"], *event["arrays"][0]["shape"]) for event in events if "call" in event}
    assert calls == {("verify_tokens", 5), ("scale", 6), ("scale", 7)}
    assert {event["unsavable"]: event["reason"] for event in events if "unsavable" in event} == {
        "apply": "it takes `<lambda>`, which cannot be imported",
    }


def test_the_repositorys_other_projects_can_be_imported_and_hide_nothing(record):
    files = {
        "test_it.py": "import layers, utils.sizes\n" + TEST,
        "utils/sizes.py": "",
        "packages/layers/pyproject.toml": "",
        "packages/layers/utils.py": "",
        "packages/layers/src/layers/__init__.py": "",
        "packages/layers/src/numpy/__init__.py": "raise ImportError",
    }
    assert outcomes(record("test", files)) == {"test_it": ("passed", "")}
