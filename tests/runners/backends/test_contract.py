"""What every back end must do, against the real servers."""

import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

import pytest

from runners.agent.start import COMMAND
from runners.backends import dispatch
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.card import Card
from runners.job import Trial
from tests.support import servers
from tests.support.jobs import Jobs, failure, pretend_gpus, require_bubblewrap
from tests.support.processes import Sleeper, ancestors, arguments, wait_until


@dataclass
class Site:
    settings: RunnerSettings
    gpu: str
    lose: Callable[[int], None]
    """Takes the runner away from the job that this process belongs to."""
    queued: Callable[[], list] = list


def kill_the_agent(pid):
    os.kill([each for each in ancestors(pid) if arguments(each)[-1:] == [COMMAND]][-1], signal.SIGKILL)


def drop_the_connection(pid):
    os.kill(next(each for each in ancestors(pid) if arguments(each)[0].startswith("sshd")), signal.SIGKILL)


@pytest.fixture(scope="module", params=["local", "ssh", "slurm"])
def site(request, tmp_path_factory):
    require_bubblewrap()
    folder = tmp_path_factory.mktemp(request.param)
    path = f"{folder}/bin:{os.environ['PATH']}"
    settings = RunnerSettings(folder=str(folder / "jobs"))
    with ExitStack() as stack:
        (gpu,) = stack.enter_context(pretend_gpus(folder / "bin", ("NVIDIA H100 80GB HBM3", "9.0")))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        if request.param == "local":
            patch.setenv("PATH", path)
            yield Site(settings, gpu, kill_the_agent)
        elif request.param == "ssh":
            access = stack.enter_context(servers.sshd(folder / "sshd", path))
            yield Site(replace(settings, backend="ssh", **access), gpu, drop_the_connection)
        else:
            cluster = stack.enter_context(servers.slurm())
            patch.setenv("PATH", f"{cluster.bin}:{path}")
            settings = replace(settings, backend="slurm", shared_folder=str(folder / "shared"))
            yield Site(settings, gpu, lambda pid: cluster.call("scancel", *cluster.jobs()), cluster.jobs)


@pytest.fixture
def jobs(repo):
    return Jobs(repo)


def test_a_job_runs_contained_on_both_trees_and_the_card_that_it_names(site, jobs):
    pool = Pool({"box": site.settings}, attended=False)
    assert pool.cards()[0] == Card("NVIDIA H100 80GB HBM3", "sm_90")

    measurement = jobs.run(pool, "cat side; echo $CUDA_VISIBLE_DEVICES", device="cuda", card="H100")

    assert measurement.problems == ()
    assert measurement.card == pool.cards()[0]
    assert (measurement.old_run.outcome, measurement.old_run.log.split()) == ("passed", ["base", site.gpu])
    assert (measurement.new_run.outcome, measurement.new_run.log.split()) == ("passed", ["head", site.gpu])
    assert measurement.environment.items() >= {"runner": "box", "containment": "bubblewrap"}.items()


def test_failing_code_is_the_codes_failure_and_is_not_retried(site, jobs):
    measurement = jobs.run(site.settings, "grep base side || { echo it broke >&2; exit 1; }")

    assert (measurement.old_run.outcome, measurement.new_run.outcome) == ("passed", "failed")
    assert "it broke" in measurement.new_run.log
    assert jobs.lines.count("running the test command on the head") == 1, jobs.lines


def test_a_timeout_ends_the_whole_tree_and_the_next_task_still_reports(site, jobs):
    sleeper = Sleeper()
    tasks = [Trial("hangs", "test", sleeper.with_daemon, timeout=1), Trial("works", "test", "true")]

    hung, worked = jobs.run_all(site.settings, tasks)

    assert (hung.old_run.outcome, hung.new_run.outcome) == ("broken", "broken")
    assert "ended after" in hung.new_run.log
    assert worked.new_run.outcome == "passed"
    assert sleeper.pids() == []


def test_cancelling_ends_the_whole_tree(site, jobs):
    sleeper = Sleeper()
    with jobs.start(site.settings, sleeper.with_daemon) as job:
        sleeper.started(2)
        job.stop()
        assert "cancelled" in failure(job.result())
    sleeper.ended()
    wait_until(lambda: not site.queued())


def test_a_lost_runner_is_reported_as_the_runners_failure(site, jobs, monkeypatch):
    monkeypatch.setattr(dispatch, "PAUSES", ())
    sleeper = Sleeper()
    with jobs.start(site.settings, sleeper.with_daemon) as job:
        site.lose(sleeper.started(2)[0])
        assert failure(job.result()).startswith("runner box: ")
    sleeper.ended()


def test_a_job_whose_runner_was_lost_is_tried_again(site, jobs, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "PAUSES", (0,))
    sleeper = Sleeper()
    settings = replace(site.settings, mounts=(str(tmp_path),))
    with jobs.start(settings, f"test -e {tmp_path}/again || {sleeper.command}") as job:
        pid = sleeper.started()[0]
        (tmp_path / "again").touch()
        site.lose(pid)
        measurement = job.result()
    assert (measurement.old_run.outcome, measurement.new_run.outcome) == ("passed", "passed")
    assert sum(line.startswith("runner box failed") for line in jobs.lines) == 1
    sleeper.ended()
