"""The Python in which tests start every process. It has this one's packages, and a simulated clock for kernels."""

import multiprocessing
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

REAL_PYTHON = sys.executable
"""With the machine's own clock."""


def use_simulated_clock(folder):
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "real.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    # FastAPI brings this plugin along, and it is a fifth of the time of each pytest that a job runs.
    (packages / "quick.pth").write_text("import os; os.environ.setdefault('PYTEST_ADDOPTS', '-p no:anyio')\n")
    shutil.copy(Path(__file__).with_name("simulated_clock.py"), packages / "sitecustomize.py")
    sys.prefix, sys.executable = folder, f"{folder}/bin/python"
    multiprocessing.set_executable(sys.executable)
