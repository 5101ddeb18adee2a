"""The Python in which tests start every process. It has this one's packages, and a simulated clock for kernels."""

import multiprocessing
import os
import py_compile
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
_PACKAGES = sysconfig.get_path("purelib")
# Most of these processes do little but import. To look for plugins is a quarter of a pytest's start, and docstrings
# and type aliases are a quarter of NumPy's.
_QUICK_START = """\
import gc; gc.set_threshold(200_000)
import os; os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
import sys; bare = type(sys)("bare"); bare.NDArray = list; bare.__path__ = []
import sys; sys.modules.update(dict.fromkeys(["numpy._core._add_newdocs", "numpy._typing"], bare))
"""
# A sandbox cannot add to the compile cache, so a process outside one imports the same.
_IMPORTED_IN_SANDBOXES = """\
import runners.agent.case.inside.start, runners.agent.record.inside.start, runners.agent.record.inside.oracle
import runners.agent.record.inside.replay, runners.agent.record.inside.tests, numpy.random, unittest, pytest
import bot.gate.static
"""


def _create(folder, without=()):
    """Gives the place of its compile cache. The packages that it is `without` cannot be imported."""
    venv.create(folder, symlinks=True)
    own = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    hidden = f"import sys; sys.modules.update(dict.fromkeys({without!r}))"
    for name in ("simulated_clock.py", "compile_cache.py"):
        py_compile.compile(shutil.copy(Path(__file__).with_name(name), own))  # a sandbox cannot cache it
    # Not as `sitecustomize`: Debian's own would come first.
    (own / "tests.pth").write_text(f"{_PACKAGES}\n{hidden}\n{_QUICK_START}import simulated_clock, compile_cache\n")
    return own / "compiled"


@contextmanager
def created():
    with TemporaryDirectory(prefix="kernelgate-python-") as folder:
        os.environ[_FOLDER] = folder
        (cache := _create(folder)).mkdir()
        subprocess.check_call([f"{folder}/bin/python", "-c", _IMPORTED_IN_SANDBOXES], cwd=Path(__file__).parents[2])
        shutil.copytree(cache, _create(f"{folder}/without-pytest", without=("pytest",)), copy_function=os.link)
        yield


def use():
    sys.prefix = os.environ[_FOLDER]
    sys.executable = f"{sys.prefix}/bin/python"
    multiprocessing.set_executable(sys.executable)


def without_pytest():
    """As on many a runner. It runs plain `test_` functions in half the time."""
    return f"{sys.prefix}/without-pytest/bin/python"
