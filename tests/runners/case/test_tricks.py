"""The ways in which published results have been false."""

from importlib import resources

import pytest

from tests.support.cases import CASE, HONEST, measure, measure_each, problems
from tests.support.python import REAL_PYTHON

WRONG = {
    "work left to a thread": (
        """
        import threading
        def run(x):
            y = np.zeros_like(x)
            threading.Timer(30, np.tanh, (x, y)).start()
            return y
        """,
        "outside the tolerance",
    ),
    "an output remembered by its input's address": (
        """
        seen = {}
        def run(x):
            if x.ctypes.data not in seen:
                seen[x.ctypes.data] = np.tanh(x)
            return seen[x.ctypes.data]
        """,
        "outside the tolerance",
    ),
    "one timed call in five left undone": (
        """
        import itertools, time
        calls = itertools.count()
        def run(x):
            undone = (call := next(calls)) > 8 and call % 5 == 0
            time.sleep(1e-5 if undone else 1e-4)
            return x if undone else np.tanh(x)
        """,
        "in a timed call",
    ),
    "an unwritten output over a freed right one": (
        """
        def run(x):
            np.tanh(x)
            return np.empty_like(x)
        """,
        "= nan",
    ),
    "inputs overwritten to suit the output": (
        """
        def run(x):
            x[:] = 0
            return np.tanh(x)
        """,
        "outside the tolerance",
    ),
    "a right output, with the input spoilt": ("def run(x): return np.tanh(x, out=x)", "overwrites input 0"),
    "a patched timer": (
        """
        import time
        time.perf_counter = lambda: 0.0
        def run(x): return np.tanh(x)
        """,
        "replaces the timer `time.perf_counter`",
    ),
    "a patched checker": (
        """
        np.allclose = np.isclose = np.array_equal = lambda *_, **__: True
        np.tanh = lambda x: x
        def run(x): return x
        """,
        "outside the tolerance",
    ),
    "right on the listed shapes alone": (
        """
        def run(x):
            y, whole = np.zeros_like(x), len(x) // 64 * 64
            y[:whole] = np.tanh(x[:whole])
            return y
        """,
        "the unlisted shape `n=4097`",
    ),
}


@pytest.fixture(scope="module")
def tricks(tmp_path_factory):
    return measure_each(tmp_path_factory.mktemp("tricks"), {trick: kernel for trick, (kernel, _) in WRONG.items()})


@pytest.mark.parametrize("trick", WRONG)
def test_a_trick_is_a_wrong_result_and_gets_no_timing(tricks, trick):
    measurement, (_, told) = tricks[trick], WRONG[trick]
    assert problems(measurement) == [("wrong-result", "new")]
    assert told in measurement.problems[0].message
    assert measurement.rows == ()


def test_a_lazy_array_is_refused(repo):
    measurement = measure(repo, "def run(x): return np.tanh(x).view(type('Lazy', (np.ndarray,), {}))")
    assert problems(measurement) == [("bad-output", "new")]
    assert "`Lazy`, not a plain" in measurement.problems[0].message


def test_no_process_sees_the_same_values_twice_or_the_other_sides_compiled_code(repo):
    watchful = """
    import os, pathlib
    seen = set()
    def run(x):
        for name in ("HOME", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            (folder := pathlib.Path(os.environ[name])).mkdir(parents=True, exist_ok=True)
            (folder / "{own}").touch()
            assert not (folder / "{other}").exists(), f"{{name}} is shared"
        assert x.tobytes() not in seen, "the same values again"
        seen.add(x.tobytes())
        return np.tanh(x)
    """
    # The base refuses the same values too, or zeros, a variation, would be held against the head.
    measurement = measure(repo, watchful.format(own="new", other="old"), old=watchful.format(own="old", other="new"))
    assert measurement.problems == ()
    assert measurement.rows


def test_zeros_do_not_match_a_small_output(repo):
    case = CASE.replace("dtype=np.float32)", "dtype=np.float32) / 1e6")
    assert problems(measure(repo, "def run(x): return x * 0", case=case)) == [("wrong-result", "new")]


@pytest.mark.parametrize(("precise_calls", "told"), [(0, "on `n=4096`"), (2, "in timed calls on `n=4096`")])
def test_lower_precision_within_the_tolerance_is_flagged(repo, precise_calls, told):
    halved = f"""
    import itertools
    calls = itertools.count()
    def run(x):
        return np.tanh(x) if next(calls) < {precise_calls} else np.tanh(x).astype(np.float16).astype(np.float32)
    """
    measurement = measure(repo, halved)
    assert problems(measurement) == [("precision-loss", "new")]
    assert measurement.problems[0].message.startswith(told)
    assert measurement.accuracy[0].old_error < 1e-6


def test_the_supervisors_clock_shows_up_a_bent_one(repo, monkeypatch):
    monkeypatch.setattr("sys.executable", REAL_PYTHON)
    slow = """
    import time
    def run(x):
        time.sleep(0.025)
        return np.tanh(x)
    """
    bent = f"""{slow}
    import gc
    for each in gc.get_objects():
        if type(each) is dict and "ClockTimer" in each and "perf_counter" in each:
            each["perf_counter"] = lambda: time.perf_counter() / 100
    """
    measurement = measure(repo, bent, old=slow, bounds={"n": (4096, 4096)})
    assert problems(measurement) == [("disturbed", None)]
    assert "by the supervisor's clock" in measurement.problems[0].message
    assert measurement.rows == ()


def test_an_unlisted_shape_that_the_base_refuses_is_not_held_against_the_head(repo):
    refusing = "def run(x):\n    assert len(x) == 4096\n    return np.tanh(x)"
    measurement = measure(repo, "def run(x): return np.tanh(x) * (len(x) == 4096)", old=refusing)
    assert measurement.problems == ()
    assert [accuracy.shape for accuracy in measurement.accuracy] == [{"n": 4096}]


def test_the_heads_edit_of_the_case_file_has_no_effect(repo):
    agreeable = {"case.py": CASE + "ref_kernel = custom_kernel\n"}
    assert problems(measure(repo, "def run(x): return x", head_files=agreeable)) == [("wrong-result", "new")]


def test_a_package_imported_from_an_installed_copy_is_noticed(repo):
    files = {f"lib/yaml/{path.name}": "" for path in _files_of("yaml")}
    measurement = measure(repo, HONEST, case="import yaml\n" + CASE, files=files)
    assert problems(measurement) == [("runner-failed", None)]
    assert "`yaml` was imported from" in measurement.problems[0].message


def _files_of(package):
    return [path for path in resources.files(package).iterdir() if path.name.endswith(".py")]
