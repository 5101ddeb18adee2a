"""A review that crashes, stalls or takes too much memory takes only its own process with it."""

import functools
import os
import signal
import threading

import pytest

from bot.gate import gate
from bot.gate.policy import Policy
from bot.gate.review import Subject
from bot.processes import Confinement, ProcessPool, ReviewCrashed, ReviewPutOff, bubblewrap
from rules.errors import InputError
from rules.git import Repository
from tests.support import kernels
from tests.support.tools import require


@pytest.fixture
def question(repo):
    base, head = repo.commit(kernels.files()), repo.commit(kernels.LOSES_CHECK)
    return Repository(repo.path), Subject(base, head), Policy()


def stalled(seconds, stopping=None):
    """Gives the pool, and the one process that it has so far, stopped."""
    pool = ProcessPool(Confinement(seconds, stopping=stopping or threading.Event()))
    pool.warm_up()
    process = pool._idle[0].process
    process.send_signal(signal.SIGSTOP)
    return pool, process


def test_a_review_that_stalls_is_stopped(question):
    pool, process = stalled(0.1)
    with pytest.raises(InputError, match=r"more than 0\.1 s"):
        pool.call(gate.review, *question)
    assert process.returncode == -signal.SIGKILL


def test_a_shutdown_does_not_wait_for_a_review(question):
    stopping = threading.Event()
    pool, process = stalled(120, stopping)
    stopping.set()
    with pytest.raises(ReviewPutOff):
        pool.call(gate.review, *question)
    assert process.returncode == -signal.SIGKILL


def test_a_crash_fails_one_review_and_bad_input_stays_bad_input(question):
    pool, process = stalled(120)
    threading.Timer(0.5, process.kill).start()
    with pytest.raises(ReviewCrashed, match="status -9"):
        pool.call(gate.review, *question)
    assert "launch-check" in [finding.kind for finding in pool.call(gate.review, *question).findings]
    with pytest.raises(InputError, match="'nowhere' is not a commit"):
        pool.call(gate.review, question[0], Subject("nowhere", "HEAD"), Policy())
    pool.close()


def test_a_review_is_stopped_at_its_memory_limit_and_the_next_one_runs(question):
    pool = ProcessPool(Confinement(memory_mb=256))
    with pytest.raises(InputError, match="more than 256 MB"):
        pool.call(bytearray, 300 << 20)
    assert pool.call(gate.review, *question).findings
    pool.close()


def test_a_sandboxed_review_finds_no_secret_and_no_network_and_writes_nothing(question, tmp_path, monkeypatch):
    require("bwrap")
    (key := tmp_path / "app.pem").write_text("a key")
    monkeypatch.setenv("KERNELGATE_WEBHOOK_SECRET", "a secret")
    pool = ProcessPool(Confinement(sandbox=bubblewrap(question[0].path, [key])))
    assert pool.call(gate.review, *question).change.repo.resolve("HEAD") == question[1].head
    assert pool.call(os.getenv, "KERNELGATE_WEBHOOK_SECRET") is None
    assert not pool.call(os.path.exists, key) and not pool.call(os.access, question[0].path, os.W_OK)
    assert pool.call(os.readlink, "/proc/self/ns/net") != os.readlink("/proc/self/ns/net")
    pool.close()


def test_a_reply_that_is_not_plain_data_is_refused():
    with pytest.raises(ReviewCrashed, match="not plain data"):
        ProcessPool(Confinement()).call(functools.partial, print)
