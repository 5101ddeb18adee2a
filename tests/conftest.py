import gc
import re
from contextlib import ExitStack

import pytest
from xdist import is_xdist_controller, is_xdist_worker
from xdist.scheduler import LoadFileScheduling

# Tests that mostly wait, on servers or for a timeout. Each part has one worker, while the others use the cores.
WAITING = {
    "others": r"tests/runners/(backends/|test_commands)|.*/test_(restarts|sparse_github|nightly|habits)\.py",
    "app": "tests/bot/app/",
}

pytest.register_assert_rewrite("tests.support")
gc.set_threshold(200_000)  # as the command has it; by default, a fifth of the collection goes to looking for cycles


def pytest_sessionstart(session):
    from tests.support import python

    if not is_xdist_worker(session):
        session.config.add_cleanup((stack := ExitStack()).close)
        stack.enter_context(python.created())
    if not is_xdist_controller(session):
        python.use()


def _part(nodeid):
    return next((part for part, pattern in WAITING.items() if re.match(pattern, nodeid)), None)


def pytest_xdist_make_scheduler(config, log):
    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return _part(nodeid) or super()._split_scope(nodeid)

    return Scheduling(config, log)


def pytest_collection_modifyitems(items):
    """The longest parts start first, and the quickest files keep all workers busy at the end."""
    last = ("tests/rules/guards/", "tests/rules/claims/")
    items.sort(key=lambda item: item.nodeid.startswith(last) - bool(_part(item.nodeid)))
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()  # or pytest and Python each search all that the tests have left


@pytest.fixture
def repo(tmp_path):
    from tests.support.repos import Repo

    return Repo(tmp_path / "repo")


@pytest.fixture(scope="session", autouse=True)
def environment_of_jobs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # The folder holds the device locks, which parallel tests would otherwise wait for.
        patch.setenv("KERNELGATE_RUNNER_DIR", str(tmp_path_factory.mktemp("runner")))
        patch.setenv("OMP_NUM_THREADS", "1")  # NumPy's thread pool, in each process, would cost more than the test
        yield
