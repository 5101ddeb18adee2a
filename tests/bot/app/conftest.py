"""One stand-in and one server for all these tests. Each test has a repository of its own."""

import pytest

from tests.support import kernels
from tests.support.github.service import GitHub
from tests.support.server import Server
from tests.support.tools import require

CONFIG = {
    "limits": {"rebenches_per_hour": 2},
    "audit": {"enabled": False},
    "default_policy": {"recording": {"processes": 2}},
}


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    with GitHub(folder / "github") as github, Server(github, folder / "server", CONFIG) as server:
        yield server


@pytest.fixture
def server(shared_server):
    yield shared_server
    shared_server.github.faults.clear()
    shared_server.github.held = None
    assert not shared_server.github.errors


@pytest.fixture
def github(server):
    return server.github


@pytest.fixture
def project(github):
    return github.create_repository(kernels.files())


@pytest.fixture
def settle(server):
    return server.settle


@pytest.fixture
def runner():
    require("bwrap")
