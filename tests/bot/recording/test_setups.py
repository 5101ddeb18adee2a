"""Recorded calls from scripts, beside case files, after a build, and on other machines."""

import json
import os
import sys

from tests.support import servers
from tests.support.jobs import require_bubblewrap
from tests.support.recording import FAST, PROJECT, SLOW, coverage, rebench, rows, statuses

KERNEL = "src/ops/softmax.py"
GAIN = "Make softmax at least 2x faster"
SCRIPT = """
import argparse, timeit
import numpy as np
from ops.softmax import softmax

parser = argparse.ArgumentParser()
parser.add_argument("--rows", type=int, required=True)
count = parser.parse_args().rows

class Bench:
    def __init__(self):
        self.x = np.random.default_rng().standard_normal((count, 16), np.float32)

    def run(self):
        return softmax(self.x, lambda: 1.0)

print(min(timeit.repeat(Bench().run, number=10_000)))
"""


def on_runner(folder, **settings):
    """The options that choose it."""
    require_bubblewrap()
    runner = {"python": sys.executable, "folder": str(folder / "jobs"), **settings}
    (folder / "config.yml").write_text(json.dumps({"runners": {"far": runner}}))
    return "--server-config", folder / "config.yml", "--runner", "far"


def test_a_call_that_cannot_be_saved_is_taken_from_the_timer_over_ssh(repo, tmp_path):
    old, new = (code.replace("scale=1.0):", "scale):\n    scale = scale()") for code in (SLOW, FAST))
    base = {"src/ops/__init__.py": "", KERNEL: old, "benchmarks/rows.py": SCRIPT}
    with servers.sshd(tmp_path / "ssh") as access:
        answer = rebench(repo, base, {KERNEL: new}, GAIN, *on_runner(tmp_path, backend="ssh", **access))
    assert (answer["verdict"], statuses(answer)) == ("pass", ["reproduced"])
    assert [row["name"] for row in rows(answer)] == ["rows, 1024×16 fp32, count=1024"]


CASE = """
import numpy as np
from ops.softmax import double

def generate_input(n, seed):
    return np.random.default_rng(seed).standard_normal(n)

def ref_kernel(x):
    return x + x

custom_kernel = double
"""
POLICY = """
benchmarks:
  double: {paths: [src/ops/*], case: bench/double.py, shapes: [{n: 50000}], device: cpu, processes: 2, budget: 1}
recording:
  folders: [checks]
  build: echo "COLUMNS = 24" > src/ops/generated.py
  rows: 1
  processes: 2
"""
CHECK = """
import numpy as np
from ops.generated import COLUMNS
from ops.softmax import softmax

print(softmax(np.random.randn(400, COLUMNS)).sum())
"""


def test_recording_covers_what_a_case_file_does_not_reach_after_a_build_under_slurm(repo, tmp_path, monkeypatch):
    double = "\ndef double(x):\n    return 2 * x\n"
    base = PROJECT | {KERNEL: SLOW + double, "bench/double.py": CASE, "checks/sums.py": CHECK}
    with servers.slurm() as cluster:
        monkeypatch.setenv("PATH", f"{cluster.bin}:{os.environ['PATH']}")
        options = on_runner(tmp_path, backend="slurm", shared_folder=str(tmp_path / "shared"))
        answer = rebench(repo, base, {KERNEL: FAST + double}, GAIN, *options, policy=POLICY)
    assert statuses(answer) == ["reproduced"]
    assert coverage(answer) == {"softmax": (True, True, "")}
    assert [row["name"] for row in rows(answer)] == ["n=50000", "softmax, 400×24 fp64"]
