"""The demo's repository: a main branch, a careless pull request, and its correction."""

import os
import shutil
import subprocess
from pathlib import Path

_SAMPLE = Path(__file__).parent / "sample"
_GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "demo" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "demo@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}
# The NumPy kernel needs no policy: its test shows how it is called.
_CUDA_POLICY = r"""benchmarks:
  cuda:
    paths: [kernels/normalize.cu]
    build: nvcc -O2 -arch=native bench/normalize_bench.cu -o normalize_bench
    command: ./normalize_bench
    format: pattern
    pattern: '^(?P<cols>\d+),(?P<value>[\d.]+)'
    unit: ms
"""
_HELPER = """\
def blocks_for(rows: int, rows_per_block: int) -> int:
    whole, rest = divmod(rows, rows_per_block)
    return whole + (rest > 0)
"""


def build(folder: Path, with_cuda: bool) -> None:
    """Leaves the branches `main`, `careless` and `corrected`."""
    folder.mkdir(exist_ok=True)

    def git(*args: str) -> None:
        subprocess.run(["git", *args], cwd=folder, env=os.environ | _GIT_ENV, check=True, capture_output=True)

    def commit(message: str) -> None:
        git("add", "--all")
        git("commit", "--message", message)

    def copy(sample: str) -> None:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(_SAMPLE / sample, folder, dirs_exist_ok=True, ignore=ignore, copy_function=shutil.copy)

    copy("main")
    if with_cuda:
        (folder / ".github").mkdir()
        (folder / ".github/kernelgate.yml").write_text(_CUDA_POLICY)
    git("init", "--initial-branch", "main")
    commit("Add the normalize kernels")

    git("switch", "--create", "careless")
    (folder / "kernels/grid.py").write_text(_HELPER)
    commit("Borrow the grid helper from the other pull request")
    copy("faster")
    kernel = folder / "kernels/normalize.cu"
    kernel.write_text(_without_checks(kernel.read_text()))
    commit("Normalize all rows at once")

    git("switch", "main")
    (folder / "kernels/grid.py").write_text(_HELPER)
    commit("Add a grid helper (#1)")

    git("switch", "--create", "corrected")
    copy("faster")
    if not with_cuda:  # a kernel that nothing here can run would keep it from passing
        git("restore", "kernels/normalize.cu")
    commit("Normalize all rows at once")


def _without_checks(source: str) -> str:
    """Drops both throws, and lets the widest kernel serve every other width."""
    kept = [line for line in source.splitlines(keepends=True) if "throw" not in line]
    return "".join(kept).replace("case 128:", "default:")
