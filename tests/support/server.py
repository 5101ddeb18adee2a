"""`kernelgate serve` in a process of its own, pointed at the stand-in."""

import itertools
import json
import os
import signal
import sqlite3
import subprocess
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import NullPool, create_engine

from bot.store.database import sessions
from bot.store.runs import Runs
from runners.agent.descendants import below
from tests.support.forked import Forked
from tests.support.processes import wait_until
from tests.support.servers import free_port
from tests.support.tools import ROOT, command_line


class Server:
    """`config` is what config.yml would hold. Without it, the server has only the environment."""

    def __init__(self, github, folder, config=None, env=None, afresh=False):
        # A restart reads what the last process stored, so the two must not share a hash seed.
        self._afresh = itertools.cycle([afresh, True])
        self.github, self.folder, self.port = github, Path(folder), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir, self.log_file = self.folder / "data", self.folder / "server.log"
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "app.pem").write_text(github.private_key)
        self.options = []
        if config is not None:
            (self.folder / "config.yml").write_text(json.dumps(config))
            self.options = ["--config", str(self.folder / "config.yml")]
        self.env = {
            "KERNELGATE_APP_ID": str(github.app_id),
            "KERNELGATE_PRIVATE_KEY_FILE": str(self.folder / "app.pem"),
            "KERNELGATE_WEBHOOK_SECRET": github.webhook_secret,
            "KERNELGATE_GITHUB_URL": github.url,
            "KERNELGATE_DATA_DIR": str(self.data_dir),
            # In the default folder, its jobs would wait for any other on this machine.
            "KERNELGATE_RUNNER_DIR": str(self.folder / "runner"),
            **(env or {}),
        }
        github.webhook_url = f"{self.url}/webhook"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("KERNELGATE_")}
        env = inherited | {"no_proxy": "127.0.0.1,localhost"} | self.env
        args = ["serve", "--port", str(self.port), *self.options]
        with self.log_file.open("a") as log:
            if next(self._afresh):
                options = {"stdout": log, "stderr": log, "start_new_session": True}
                self.process = subprocess.Popen(command_line(*args), cwd=ROOT, env=env, **options)
            else:
                self.process = Forked(args, ROOT, env, os.devnull, self.log_file, self.log_file)
        wait_until(self._is_up, "the server to start")

    def _is_up(self):
        assert self.process.poll() is None, self.log
        try:
            return self.get("/healthz")
        except OSError:
            return False

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """With its git processes, as a power cut would."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def log_entries(self):
        return [json.loads(line) for line in self.log.splitlines()]

    def descendants(self):
        """The command line of each process that it has started, with that one's folder in /proc."""
        found = {}
        for pid in below(self.process.pid):
            with suppress(OSError):
                found[Path(f"/proc/{pid}/cmdline").read_bytes()] = Path(f"/proc/{pid}")
        return found

    def runs(self, pull):
        """The attempts at measuring that are on record."""
        engine = create_engine(f"sqlite:///{self.data_dir}/kernelgate.db", poolclass=NullPool)
        return Runs(sessions(engine)).of_pull(pull.repo.id, pull.number)

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=60) as response:
            return response.read().decode()

    def _database(self):
        return closing(sqlite3.connect(self.data_dir / "kernelgate.db"))

    def unfinished(self):
        with self._database() as database:
            return _unfinished(database, "%")

    def settle(self, queue="%", seconds=180):
        """Wait until all that was delivered has been handled, with all that it led to."""
        # Asking for /metrics this often, or even connecting each time, would be much of the tests' work.
        with self._database() as database:
            wait_until(
                lambda: not _unfinished(database, queue), lambda: f"the queues to empty\n{self.log[-3000:]}", seconds
            )


def _unfinished(database, queue):
    query = "SELECT count(*) FROM workflow_status WHERE status IN ('ENQUEUED', 'DELAYED', 'PENDING')"
    ((count,),) = database.execute(f"{query} AND queue_name LIKE ?", (queue,))
    return count
