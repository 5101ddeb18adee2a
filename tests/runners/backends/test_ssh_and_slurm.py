"""What the contract does not cover: host keys, login nodes, and Slurm's queue."""

import os
import sys
from dataclasses import replace

import pytest

from runners.backends import dispatch
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.card import Card
from tests.support import servers
from tests.support.jobs import Jobs, failure, pretend_gpus, require_bubblewrap
from tests.support.processes import wait_until


@pytest.fixture
def jobs(repo, monkeypatch):
    require_bubblewrap()
    monkeypatch.setattr(dispatch, "PAUSES", ())
    return Jobs(repo)


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ssh")
    with servers.sshd(folder) as access:
        yield RunnerSettings(backend="ssh", folder=str(folder / "jobs"), **access)


@pytest.fixture(scope="module")
def cluster():
    with servers.slurm() as started:
        yield started


@pytest.fixture
def batch(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{cluster.bin}:{tmp_path}/bin:{os.environ['PATH']}")
    with pretend_gpus(tmp_path / "bin", ("NVIDIA A100-SXM4-80GB", "8.0")):
        yield RunnerSettings(backend="slurm", folder=str(tmp_path / "jobs"), shared_folder=str(tmp_path / "shared"))


def cause(settings):
    return Pool({"box": settings}, attended=False).unreachable()["box"]


def test_an_unknown_or_changed_host_key_is_refused(box, tmp_path):
    known_hosts = tmp_path / "known_hosts"
    known_hosts.touch()
    assert "add it to `known_hosts`" in cause(replace(box, known_hosts=str(known_hosts)))
    assert known_hosts.read_text() == ""

    known_hosts.write_text(f"[127.0.0.1]:{box.port} {servers.make_key(tmp_path / 'other')}")
    assert "key has changed" in cause(replace(box, known_hosts=str(known_hosts)))


def test_each_way_of_not_getting_in_has_its_remedy(box, tmp_path):
    servers.make_key(tmp_path / "stranger")
    assert "`identity_file` is authorised" in cause(replace(box, identity_file=str(tmp_path / "stranger")))
    assert "set its `python`" in cause(replace(box, python="~/no such/python"))
    with servers.sshd(tmp_path / "stopped") as access:
        stopped = replace(box, **access)
    assert "the host is up" in cause(stopped)


def test_a_runner_needs_only_a_bare_python(box, jobs, tmp_path):
    servers.script(tmp_path / "bare python", f'exec {sys.executable} -S -I "$@"')
    assert jobs.logs(replace(box, python=str(tmp_path / "bare python")), "cat side") == ("base", "head")


def test_a_cluster_is_reached_through_its_login_node(batch, jobs, tmp_path):
    with servers.sshd(tmp_path / "login", os.environ["PATH"]) as access:
        assert jobs.logs(replace(batch, **access), "cat side") == ("base", "head")
    assert list((tmp_path / "shared").iterdir()) == []


def test_a_queued_job_asks_for_its_gres_and_is_withdrawn_when_cancelled(batch, cluster, jobs):
    batch = replace(batch, card="A100", sbatch_options=("--hold",))
    wait_until(lambda: not cluster.jobs())
    with jobs.start(batch, "true", device="cuda", background=True):
        (number,) = wait_until(cluster.jobs)
        shown = cluster.call("scontrol", "show", "job", number)
    assert "gpu:1" in shown and "Nice=1000" in shown and "Requeue=0" in shown
    assert cluster.jobs() == []


def test_a_stated_card_routes_without_a_job_but_is_checked_when_one_runs(batch, jobs):
    pool = Pool({"cluster": replace(batch, card="NVIDIA H200")}, attended=False)
    assert pool.cards()[0] == Card("NVIDIA H200", "sm_90")
    assert "was given NVIDIA A100" in failure(jobs.run(pool, "true", device="cuda", card="H200"))


def test_what_slurm_refuses_is_explained(batch):
    assert "Invalid partition" in cause(replace(batch, sbatch_options=("--partition=none",)))


def test_a_job_on_another_cluster_is_followed_and_cancelled_there(batch, cluster, jobs, tmp_path, monkeypatch):
    """Real --clusters needs an accounting database, so scripts add what it adds, and know no such job at home."""
    there = tmp_path / "there"
    servers.script(there / "sbatch", f'echo "$({cluster.bin}/sbatch "$@");far"')
    for name, heading in (("squeue", "CLUSTER: far"), ("scancel", "")):
        rest = 'for word; do shift; [ "$word" = --clusters=far ] && found=1 || set -- "$@" "$word"; done'
        ask = f'echo "{heading}"; {cluster.bin}/{name} "$@"; touch {there}/{name}-asked'
        servers.script(there / name, f'{rest}; [ "$found" ] || exit 0; {ask}')
    monkeypatch.setenv("PATH", f"{there}:{os.environ['PATH']}")
    (abandoned := tmp_path / "shared/batch-old").mkdir(parents=True)
    os.utime(abandoned, (0, 0))

    with jobs.start(replace(batch, sbatch_options=("--hold",)), "true") as job:
        wait_until((there / "squeue-asked").exists, seconds=30)
        with pytest.raises(TimeoutError):
            job.result(0.5)

    assert "cancelled" in failure(job.result()) and (there / "scancel-asked").exists()
    assert list((tmp_path / "shared").iterdir()) == []
