"""Several processes on one database. benchmarks/workers.py is the same at full size."""

from bot.store.database import open_database, sessions
from bot.store.heartbeats import Heartbeats
from bot.workflows.takeover import MISSED_BEATS, Watch
from tests.support.fleet import fleet


def test_a_killed_workers_jobs_are_finished_by_the_other_and_reported_once(tmp_path):
    with fleet(tmp_path, takeover_seconds=4) as workers:
        for pull in [workers.open_pull(stalls=number == 0) for number in range(4)]:
            workers.announce(pull)
        workers.kill_the_worker_of_the_stalled_job(seconds=120)
        workers.settle()

        tally = workers.tally()
        assert (tally.approved, tally.lost, tally.twice, tally.collisions) == (4, 0, 0, 0), workers.logs()
        assert tally.taken_over >= 1
        assert workers.sleeper.pids() == []
    assert sorted(worker.returncode for worker in workers.workers) == [-9, 0]


def test_a_process_is_dead_only_after_missing_several_beats_in_a_row(tmp_path):
    heartbeats = Heartbeats(sessions(open_database(f"sqlite:///{tmp_path}/db")))
    watch = Watch(heartbeats, "watcher")
    for _ in range(2):
        heartbeats.beat("slow")
        assert not any(watch.dead() for _ in range(MISSED_BEATS))
    ((process, count),) = watch.dead()
    assert process == "slow"

    heartbeats.beat("slow")
    heartbeats.forget(process, count)
    assert "slow" in heartbeats.counts()
