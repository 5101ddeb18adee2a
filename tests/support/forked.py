"""The command in a process of its own, forked from one that has done its imports, which take longer than most tests.

Such processes share a hash seed. So whatever tests the start-up, or reads what an earlier run stored, starts afresh.
"""

import multiprocessing
import os
import sys
import tempfile
import threading
from multiprocessing.connection import wait

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preload"])


class Forked:
    """Like a Popen in a new session. The three streams are files, by their paths."""

    def __init__(self, args, cwd, env, stdin, stdout, stderr):
        self._process = _CONTEXT.Process(target=_run, args=(args, cwd, env, stdin, stdout, stderr))
        self._process.start()
        self._asking = threading.Lock()  # the status can be read only once
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        with self._asking:
            return self._process.exitcode

    def wait(self, timeout=None):
        if not wait([self._process.sentinel], timeout):
            self.kill()
            raise TimeoutError(f"it had not ended after {timeout} s")
        return self.poll()


def _run(args, cwd, env, stdin, stdout, stderr):
    from bot.cli.main import main

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for descriptor, (path, mode) in enumerate([(stdin, "r"), (stdout, "a"), (stderr, "a")]):
        with open(path, mode) as file:
            os.dup2(file.fileno(), descriptor)
    sys.stdin, sys.argv = open(0, closefd=False), ["kernelgate", *args]  # noqa: SIM115
    main()
