"""The Python in which tests start every process. It has this one's packages, and a simulated clock for kernels."""

import multiprocessing
import py_compile
import shutil
import sys
import sysconfig
import venv
from functools import cache
from pathlib import Path

REAL_PYTHON = sys.executable
"""With the machine's own clock."""

_PACKAGES = sysconfig.get_path("purelib")
# Most of these processes do little but import. To look for plugins is a quarter of a pytest's start, and docstrings
# and type aliases are a quarter of NumPy's.
_QUICK_START = """\
import gc; gc.set_threshold(200_000)
import os; os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
import sys; bare = type(sys)("bare"); bare.NDArray = list; bare.__path__ = []
import sys; sys.modules.update(dict.fromkeys(["numpy._core._add_newdocs", "numpy._typing"], bare))
"""


def _create(folder, without=()):
    """Gives its executable. The packages that it is `without` cannot be imported."""
    venv.create(folder, symlinks=True)
    own = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    hidden = f"import sys; sys.modules.update(dict.fromkeys({without!r}))"
    py_compile.compile(shutil.copy(Path(__file__).with_name("simulated_clock.py"), own))  # a sandbox cannot cache it
    # Not as `sitecustomize`: Debian's own would come first.
    (own / "tests.pth").write_text(f"{_PACKAGES}\n{hidden}\n{_QUICK_START}import simulated_clock\n")
    return f"{folder}/bin/python"


def use_simulated_clock(folder):
    sys.prefix, sys.executable = folder, _create(folder)
    multiprocessing.set_executable(sys.executable)


@cache
def without_pytest():
    """As on many a runner. It runs plain `test_` functions in half the time."""
    return _create(f"{sys.prefix}/without-pytest", without=("pytest",))
