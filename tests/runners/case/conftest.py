from contextlib import ExitStack, closing

import pytest

from runners.agent import devices
from runners.agent.builds import Builds
from runners.agent.sandbox import Uncontained
from runners.agent.settings import MIB, AgentSettings, Limits
from runners.agent.workspace import Bench, Workspace
from runners.export.parcel import pack


@pytest.fixture
def workspace_for(repo, tmp_path):
    """Makes a job's workspace in this process, where a test can choose the device and watch the supervisor."""
    with ExitStack() as stack:

        def workspace(job, device=None):
            parcel, folder = tmp_path / "parcel.zip", tmp_path / "task"
            folder.mkdir()
            trees = pack(job, repo.path / ".git", parcel, 16 * MIB, print)
            sandbox, builds = Uncontained(AgentSettings()), Builds(tmp_path / "builds", "")
            bench = Bench(device or devices.processor(), sandbox, Limits(), parcel, trees, builds, folder, print)
            return stack.enter_context(closing(Workspace(bench, job.tasks[0].harness, 600)))

        yield workspace
