"""Programs that tests run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.forked import Forked

ROOT = Path(__file__).parents[2]


def command_line(*args):
    """A conftest may import this module before python.py has changed `sys.executable`."""
    return [sys.executable, "-m", "bot", *args]


def kernelgate(*args, stdin=None, env=None, afresh=False):
    """Run the command in a process of its own. forked.py says when that must start `afresh`."""
    args, env = list(map(str, args)), os.environ | (env or {})
    if afresh:
        command = command_line(*args)
        return subprocess.run(command, cwd=ROOT, input=stdin, env=env, capture_output=True, text=True, timeout=300)
    with TemporaryDirectory() as folder:
        given, stdout, stderr = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
        given.write_text(stdin or "")
        status = Forked(args, ROOT, env, given, stdout, stderr).wait(300)
        return subprocess.CompletedProcess(args, status, stdout.read_text(), stderr.read_text())


def unavailable(reason):
    """Skip for want of a tool; in CI, which installs them all, fail."""
    if os.environ.get("KERNELGATE_TEST_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        unavailable(f"needs {', '.join(missing)}")
