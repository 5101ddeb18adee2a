import gc
from tempfile import TemporaryDirectory

import pytest
from xdist import is_xdist_controller
from xdist.scheduler import LoadFileScheduling

APP = "tests/bot/app/"

pytest.register_assert_rewrite("tests.support")
gc.set_threshold(200_000)  # as the command has it; by default, a fifth of the collection goes to looking for cycles


def pytest_sessionstart(session):
    from tests.support.python import use_simulated_clock

    if not is_xdist_controller(session):
        folder = TemporaryDirectory(prefix="kernelgate-python-")
        session.config.add_cleanup(folder.cleanup)
        use_simulated_clock(folder.name)


def pytest_xdist_make_scheduler(config, log):
    class Scheduling(LoadFileScheduling):
        """The App's tests mostly wait on their server, so one worker has them all while the others use the cores."""

        def _split_scope(self, nodeid):
            return APP if nodeid.startswith(APP) else super()._split_scope(nodeid)

    return Scheduling(config, log)


def pytest_collection_modifyitems(items):
    """The longest part starts first, and the quickest files keep all workers busy at the end."""
    last = ("tests/rules/guards/", "tests/rules/claims/")
    items.sort(key=lambda item: item.nodeid.startswith(last) - item.nodeid.startswith(APP))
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
