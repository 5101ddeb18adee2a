"""The Python in which tests start every process. It has this one's packages, and a simulated clock for kernels."""

import multiprocessing
import os
import py_compile
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

REAL_PYTHON = sys.executable
"""With the machine's own clock."""

_FOLDER = "TESTS_PYTHON"  # in the environment, since the workers share what the first pytest process creates
# Most of these processes do little but import. To look for plugins is a quarter of a pytest's start, and docstrings
# and type aliases are a quarter of NumPy's.
_START = f"""\
{sysconfig.get_path("purelib")}
import gc; gc.set_threshold(200_000)
import os; os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
import sys; bare = type(sys)("bare"); bare.NDArray = list; bare.__path__ = []
import sys; sys.modules.update(dict.fromkeys(["numpy._core._add_newdocs", "numpy._typing"], bare))
import sys; sys.executable.endswith("-without-pytest") and sys.modules.update(pytest=None)
import simulated_clock, compile_cache
"""
# A sandbox cannot add to the compile cache, so a process outside one imports the same.
_IMPORTED_IN_SANDBOXES = """\
import runners.agent.case.inside.start, runners.agent.record.inside.start, runners.agent.record.inside.oracle
import runners.agent.record.inside.replay, numpy.random, numpy.testing, pytest, bot.gate.static
"""


def _own_packages():
    return Path(sysconfig.get_path("purelib", vars={"base": os.environ[_FOLDER]}))


@contextmanager
def created():
    with TemporaryDirectory(prefix="kernelgate-python-") as folder:
        os.environ[_FOLDER] = folder
        venv.create(folder, symlinks=True)
        (python := Path(folder, "bin/python")).with_name("python-without-pytest").symlink_to(python.name)
        own = _own_packages()
        for name in ("simulated_clock.py", "compile_cache.py"):
            py_compile.compile(shutil.copy(Path(__file__).with_name(name), own))  # a sandbox cannot cache it
        (own / "compiled").mkdir()
        (own / "tests.pth").write_text(_START)  # not as `sitecustomize`: Debian's own would come first
        with subprocess.Popen([python, "-c", _IMPORTED_IN_SANDBOXES], cwd=Path(__file__).parents[2]):
            yield


def use():
    sys.prefix = os.environ[_FOLDER]
    sys.executable = f"{sys.prefix}/bin/python"
    multiprocessing.set_executable(sys.executable)
    runpy.run_path(str(_own_packages() / "compile_cache.py"))


def without_pytest():
    """As on many a runner. It runs plain `test_` functions in half the time."""
    return f"{sys.executable}-without-pytest"
