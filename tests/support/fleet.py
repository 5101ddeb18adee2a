"""Two `kernelgate worker` processes on one PostgreSQL, with two pretend GPUs and the GitHub stand-in."""

import json
import os
import re
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from bot.github.app import Installed
from bot.github.events import Refresh
from bot.store.database import open_database, sessions
from bot.store.runs import Runs
from bot.workflows.queues import Queues
from tests.support import kernels, servers
from tests.support.github.service import GitHub
from tests.support.jobs import pretend_gpus, require_bubblewrap
from tests.support.processes import Sleeper, ancestors, wait_until
from tests.support.server import Server
from tests.support.tools import ROOT, command_line

H100 = ("NVIDIA H100 80GB HBM3", "9.0")


class Fleet:
    def __init__(self, folder, github, engine, workers):
        self.folder, self.github, self.workers = folder, github, workers
        self.queues, self.runs, self.sleeper = Queues(engine), Runs(sessions(engine)), Sleeper()
        # A second job on a device finds its file locked, and fails. A job that `stalls` does so until it is released.
        stall = f"if [ -e fast/stalls ] && [ ! -e {folder}/shown/released ]; then {self.sleeper.command}; fi"
        exclusive = f"flock -n {folder}/shown/$CUDA_VISIBLE_DEVICES sh -c 'sleep 0.1; {stall}; cat {kernels.COST}'"
        policy = json.loads(kernels.policy(trusted_authors=["author"])[kernels.POLICY])
        policy["benchmarks"]["cost"] |= {"command": exclusive, "device": "cuda", "deterministic": False, "processes": 2}
        files = {kernels.POLICY: json.dumps(policy), kernels.COST: "cost: 100000\n"}
        self.project = github.create_repository(kernels.files() | files)

    def open_pull(self, stalls=False):
        """A pull request whose claim is true, and which is measured unasked."""
        files = {kernels.COST: f"cost: {40000 - len(self.project.pulls)}\n"}  # or it would be another's duplicate
        return self.project.open_pull(files | ({"fast/stalls": ""} if stalls else {}), body=kernels.CLAIM)

    def announce(self, pull):
        """As a server would, on a webhook."""
        repository = Installed(self.github.installation, self.project.id, self.project.name)
        self.queues.submit(Refresh(repository, pull.number), pull.head)

    def kill_the_worker_of_the_stalled_job(self, seconds):
        pid = wait_until(self.sleeper.pids, self.logs, seconds)[0]
        (self.folder / "shown/released").touch()
        (victim,) = [worker for worker in self.workers if worker.pid in ancestors(pid)]
        victim.kill()

    def settle(self, seconds=180):
        wait_until(lambda: not any(self.queues.sizes().values()), self.logs, seconds)

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("worker-*/log")))

    def unapproved(self):
        """Each pull request that has not passed, with its check and its lines of the logs."""
        for pull in self.project.pulls.values():
            if pull.conclusion != "success" or pull.approved != [pull.head]:
                lines = sorted(
                    line for line in self.logs().splitlines() if re.search(rf'"pull": {pull.number}\b', line)
                )
                yield "\n".join([f"#{pull.number}: {pull.check}", *lines])

    def tally(self):
        records = [json.loads(line) for line in self.logs().splitlines() if line.startswith("{")]
        reports = Counter(record["pull"] for record in records if record["message"] == "measured")
        pulls = self.project.pulls.values()
        runs = {pull.number: self.runs.of_pull(self.project.id, pull.number) for pull in pulls}
        measurements = [each for listed in runs.values() for run in listed for each in run.measurements]
        told = {pull.number: [pull.written("summary"), pull.reviews, runs[pull.number]] for pull in pulls}
        return Tally(
            approved=sum(pull.conclusion == "success" and pull.approved == [pull.head] for pull in pulls),
            lost=sum(not any(run.state == "done" for run in listed) for listed in runs.values()),
            twice=sum(max(reports[number], *map(len, lists)) > 1 for number, lists in told.items()),
            collisions=sum(bool(measurement.problems) for measurement in measurements),
            devices=len({measurement.environment.get("device") for measurement in measurements}),
            taken_over=sum(map(int, re.findall(r"has stopped; (\d+) pieces", self.logs()))),
        )


@dataclass(frozen=True)
class Tally:
    approved: int
    lost: int
    twice: int
    collisions: int
    devices: int
    taken_over: int


@contextmanager
def fleet(folder, takeover_seconds):
    require_bubblewrap()
    with ExitStack() as stack:
        url = stack.enter_context(servers.postgres())
        github = stack.enter_context(GitHub(folder / "github"))
        (folder / "shown").mkdir()
        for gpu in stack.enter_context(pretend_gpus(folder / "bin", H100, H100)):
            (folder / "shown" / gpu).touch()
        runner = {"folder": str(folder / "runner"), "mounts": [str(folder / "shown")]}
        config = {"database": url, "takeover_seconds": takeover_seconds, "runners": {"box": runner}}
        env = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "TMPDIR": str(folder), "no_proxy": "127.0.0.1"}
        homes = [Server(github, folder / f"worker-{number}", config, env) for number in range(2)]
        github.webhook_url = None
        workers = [stack.enter_context(_worker(home)) for home in homes]
        for home in homes:
            log = home.folder / "log"
            wait_until(lambda log=log: "waiting for work" in log.read_text(), log.read_text)
        engine = open_database(url)
        stack.callback(engine.dispose)
        yield Fleet(folder, github, engine, workers)


def _worker(home):
    env = os.environ | home.env | {"KERNELGATE_WEBHOOK_SECRET": ""}
    return servers.daemon(command_line("worker", *home.options), home.folder / "log", cwd=ROOT, env=env)
