"""A server that is stopped and killed loses nothing, and keeps its disk within bounds."""

import math
import urllib.error

import pytest

from tests.support import kernels
from tests.support.github.service import Fault, GitHub
from tests.support.processes import wait_until
from tests.support.server import Server


@pytest.fixture
def own_github(tmp_path):
    with GitHub(tmp_path / "github") as github:
        yield github


def test_work_survives_a_kill_and_a_stop_and_missed_deliveries_are_caught_up(own_github, tmp_path, runner):
    github = own_github
    project = github.create_repository(kernels.files(trusted_authors=["regular"]))
    with Server(github, tmp_path / "server", {"audit": {"enabled": False}}) as server:
        waived = project.open_pull(kernels.LOSES_CHECK)
        server.settle()
        finding = waived.finding_id

        github.faults.append(Fault("POST", r"/issues/2/comments$", status=None, then=server.kill))
        interrupted = project.open_pull({kernels.KERNEL: f"// Leaner.\n{kernels.UNCHECKED}"})
        wait_until(server.process.poll, "the kill")
        waived.comment(f"/waive {finding} The caller checks.")  # nobody is there to hear this
        github.held = []
        never_told = project.open_pull(kernels.ENDLESS, author="regular")
        github.held = None

        server.start()
        wait_until(lambda: (interrupted.conclusion, waived.conclusion) == ("failure", "neutral"), lambda: server.log)
        assert len(interrupted.comments) == len(project.runs(interrupted.head)) == 1

        wait_until(lambda: any(line.startswith(b"sleep") for line in server.descendants()), "the benchmark to start")
        running = server.descendants()
        assert server.stop() == 0 and server.log_entries[-1]["message"] == "stopped"
        wait_until(lambda: not any(folder.exists() for folder in running.values()), "the benchmark to end")

        server.start()
        wait_until(lambda: any(line.startswith(b"sleep") for line in server.descendants()), "it to start again")
        assert [run.state for run in server.runs(never_told)] == ["running"]


def test_mirrors_and_evidence_past_their_limits_are_removed_and_reviews_go_on(own_github, tmp_path):
    own_github.faults.append(Fault("GET", "/app/hook/deliveries", 403, math.inf))  # no chore holds up another
    config = {"upkeep_seconds": 1, "limits": {"mirrors_mb": 0.001, "evidence_mb": 0.001}, "audit": {"enabled": False}}
    with Server(own_github, tmp_path / "server", config) as server:
        pull = own_github.create_repository(kernels.files()).open_pull(kernels.LOSES_CHECK)
        server.settle()
        wait_until(lambda: not list(server.data_dir.glob("mirrors/*/objects")), "the mirror to go")
        with pytest.raises(urllib.error.HTTPError, match="404"):
            wait_until(lambda: not server.get(pull.check["details_url"].removeprefix(server.url)), "the page to go")
        pull.push(kernels.RESTORES_CHECK)
        server.settle()
        assert pull.conclusion == "success"
