"""The Python in which tests start every process. It has this one's packages, and a simulated clock for kernels."""

import multiprocessing
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

REAL_PYTHON = sys.executable
"""With the machine's own clock."""

# Most of these processes do little but import. FastAPI brings the plugin along, and it is a fifth of a pytest's start.
_QUICK_START = """\
import gc; gc.set_threshold(200_000)
import os; os.environ.setdefault("PYTEST_ADDOPTS", "-p no:anyio")
"""


def use_simulated_clock(folder):
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "real.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    (packages / "quick.pth").write_text(_QUICK_START)
    shutil.copy(Path(__file__).with_name("simulated_clock.py"), packages / "sitecustomize.py")
    sys.prefix, sys.executable = folder, f"{folder}/bin/python"
    multiprocessing.set_executable(sys.executable)
