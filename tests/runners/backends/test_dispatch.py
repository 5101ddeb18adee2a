"""Routing, locking and retrying. The GPUs are a script's claims; everything else is real."""

import os
import sys
from dataclasses import replace

import pytest

from rules import settings_file
from rules.errors import InputError
from runners.agent import link
from runners.backends import dispatch
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.job import Trial
from tests.support.jobs import Jobs, failure, pretend_gpus, require_bubblewrap
from tests.support.processes import Sleeper, wait_until
from tests.support.servers import script

H100, B200 = ("NVIDIA H100 80GB HBM3", "9.0"), ("NVIDIA B200", "10.0")


@pytest.fixture
def jobs(repo, monkeypatch):
    require_bubblewrap()
    monkeypatch.setattr(dispatch, "PAUSES", (0, 0))
    return Jobs(repo)


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pretend_gpus(tmp_path / "bin", H100, H100, B200) as uuids:
        yield uuids


def pretend_runner(folder, body):
    script(folder / "python", body)
    return RunnerSettings(python=str(folder / "python"))


def waiting(jobs, count=1):
    wait_until(lambda: sum(line.startswith("waiting for") for line in jobs.lines) >= count)


def test_a_job_goes_to_a_runner_with_its_card(jobs, gpus):
    pool = Pool({"hopper": RunnerSettings(gpus=(1,)), "blackwell": RunnerSettings(gpus=(2,))}, attended=False)
    assert [card.arch for card in pool.cards()] == ["sm_90", "sm_100", "cpu"]

    for card, runner, uuid in [("B200", "blackwell", gpus[2]), ("sm_90", "hopper", gpus[1]), (None, "hopper", gpus[1])]:
        environment = jobs.run(pool, "true", device="cuda", card=card).environment
        assert (environment["runner"], environment["device"]) == (runner, uuid)
    assert "no runner has" in failure(jobs.run(pool, "true", device="cuda", card="H200"))


def test_a_stated_name_lets_a_claim_find_a_gpu_whose_own_is_generic(jobs, gpus, tmp_path):
    with pretend_gpus(tmp_path / "bin", B200, ("NVIDIA Graphics Device", "9.0")) as (_, uuid):
        assert "no runner has" in failure(jobs.run(RunnerSettings(), "true", device="cuda", card="H200"))
        measurement = jobs.run(RunnerSettings(card="NVIDIA H200"), "true", device="cuda", card="H200")
    assert (measurement.card.name, measurement.environment["device"]) == ("NVIDIA H200", uuid)


def test_tasks_for_the_processor_run_where_there_is_no_gpu(jobs):
    tasks = [Trial("gpu", "test", "true", device="cuda"), Trial("cpu", "test", "true")]
    on_gpu, on_cpu = jobs.run_all(RunnerSettings(gpus=()), tasks)
    assert failure(on_gpu) == "no runner has a GPU; add one"
    assert (on_cpu.card.arch, on_cpu.new_run.outcome) == ("cpu", "passed")


def test_a_runner_that_cannot_be_asked_is_not_a_runner_without_the_card(jobs, tmp_path):
    pool = Pool({"here": RunnerSettings(gpus=()), "down": pretend_runner(tmp_path, "exit 3")}, attended=False)
    assert [card.arch for card in pool.cards()] == ["cpu"]
    assert list(pool.unreachable()) == ["down"]
    assert failure(jobs.run(pool, "true", device="cuda", card="H100")).startswith("runner down: ")


def test_cards_are_asked_for_once(tmp_path):
    pool = Pool(
        {"box": pretend_runner(tmp_path, f'echo >> {tmp_path}/asked; exec {sys.executable} "$@"')}, attended=True
    )
    assert pool.cards() == pool.cards() and not pool.unreachable()
    assert (tmp_path / "asked").read_text() == "\n"


def test_a_runner_that_is_slow_to_answer_again_holds_nobody_up(tmp_path, monkeypatch):
    monkeypatch.setattr("runners.backends.pool._KEEP_FAILURE", 0)
    os.mkfifo(tmp_path / "gate")
    body = f'mkdir {tmp_path}/asked && exit 3; read line < {tmp_path}/gate; exec {sys.executable} "$@"'
    pool = Pool({"box": pretend_runner(tmp_path, body)}, attended=False)
    assert [list(pool.unreachable()) for _ in range(3)] == [["box"]] * 3

    (tmp_path / "gate").write_text("up\n")
    wait_until(lambda: not pool.unreachable())
    assert pool.cards()


def test_gpus_work_at_once_with_one_job_each(jobs, gpus):
    sleeper, options = Sleeper(), {"device": "cuda", "card": "H100"}
    box = RunnerSettings()
    with jobs.start(box, sleeper.command, **options):
        sleeper.started(1)
        with jobs.start(box, sleeper.command, **options) as second:
            sleeper.started(2)
            with jobs.start(box, "true", **options) as third:
                waiting(jobs)
                assert not third.done()
                second.stop()
                assert third.result().environment["device"] == gpus[1]


def test_a_maintainers_job_takes_the_device_before_a_background_job(jobs):
    holder, urgent, nightly, box = Sleeper(), Sleeper(), Sleeper(), RunnerSettings()
    with jobs.start(box, holder.command) as held:
        holder.started()
        with jobs.start(box, nightly.command, background=True):
            waiting(jobs)
            with jobs.start(box, urgent.command):
                waiting(jobs, 2)
                held.stop()
                urgent.started()
                assert not nightly.pids()
            nightly.started()


def test_a_busy_runner_is_passed_over_and_waiting_is_bounded(jobs, tmp_path):
    busy, free, sleeper = RunnerSettings(), RunnerSettings(folder=str(tmp_path / "free")), Sleeper()
    with jobs.start(busy, sleeper.command):
        sleeper.started()
        assert jobs.run({"busy": busy, "free": free}, "true").environment["runner"] == "free"
        assert "queue_timeout" in failure(jobs.run(replace(busy, queue_timeout=0.1), "true"))


def test_a_failing_runner_is_passed_over_and_tries_are_bounded(jobs, tmp_path):
    down = pretend_runner(tmp_path, f"echo >> {tmp_path}/tries; echo 'no luck' >&2; exit 1")
    assert jobs.run({"down": down, "up": RunnerSettings()}, "true").environment["runner"] == "up"
    assert "no luck" in failure(jobs.run(down, "true"))
    assert (tmp_path / "tries").read_text().count("\n") == 1 + 3


STARTED = '{"event": "started", "card": {"name": "x", "arch": "cpu"}, "environment": {}}'


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (["{not json"], "invalid"),
        (['{"event": "started", "card": 3}'], "invalid"),
        (['{"event": "done"}'], "unexpected answer"),
        ([STARTED, '{"event": "done"}'], "each task"),
        ([STARTED, '{"event": "outcome", "seconds": 1, "raw": {}}'], "ended early"),
        ([STARTED, '{"event": "outcome", "seconds": 1, "raw": {"old": 5}}', '{"event": "done"}'], "makes no sense"),
        ([f'{{"event": "progress", "line": "{"x" * link.MAX_EVENT}"}}'], "oversized"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_the_runners_failure(jobs, tmp_path, events, message):
    (tmp_path / "answer").write_text("".join(f"{link.MARK.decode()}{event}\n" for event in events))
    assert message in failure(jobs.run(pretend_runner(tmp_path, f"exec cat {tmp_path}/answer"), "true"))


def test_a_missing_python_is_named(jobs):
    assert "cannot start /no/python" in failure(jobs.run(RunnerSettings(python="/no/python"), "true"))


def test_a_folder_that_others_can_write_to_is_refused(jobs, tmp_path):
    tmp_path.chmod(0o777)
    assert "other accounts control" in failure(jobs.run(RunnerSettings(folder=str(tmp_path)), "true"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("backend: ssh", "needs a `host`"),
        ("host: box", "needs `backend: ssh`"),
        ("sbatch_options: [-x]", "needs `backend: slurm`"),
        ("mounts: [relative]", "absolute path"),
        ("limits: {disk_mb: 0}", "1 or more"),
        ("limits: {disk: 5}", "did you mean `disk_mb`"),
        ("{wrapper: [x], run_pr_code_uncontained: true}", "either"),
    ],
)
def test_settings_that_make_no_sense_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        settings_file.load(RunnerSettings, text, "config.yml")
