"""Work that a release left queued or half done is finished by this one."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support import kernels
from tests.support.github.service import GitHub
from tests.support.server import Server
from tests.support.tools import require

DUMP = Path(__file__).with_name("releases") / "0.1.interrupted"
UNFINISHED = "SELECT workflow_uuid, name, status FROM workflow_status WHERE status != 'SUCCESS'"


def test_a_killed_servers_running_queued_and_delayed_work_is_finished(tmp_path, monkeypatch):
    require("bwrap")
    for role in ("AUTHOR", "COMMITTER"):  # for the same commits
        monkeypatch.setenv(f"GIT_{role}_DATE", "1798534000 +0000")
    with GitHub(tmp_path / "github") as github:
        files = kernels.files(trusted_authors=["regular"])
        files[kernels.POLICY] = re.sub(r',\s*"check": "self"', "", files[kernels.POLICY])  # 0.1 had no such key
        project = github.create_repository(files)
        measuring = project.open_pull(kernels.FASTER, body=kernels.CLAIM, author="regular")
        half_published = project.open_pull(kernels.LOSES_CHECK)  # a `/waive` waits behind its review
        postponed = project.open_pull(kernels.harmless())  # GitHub was failing; an audit is queued too
        half_published.add_comment("<!-- kernelgate:summary -->\nBlocked.", github.bot["login"])
        assert measuring.head in DUMP.read_text(), "the sample was made from other files than kernels.py has now"

        server = Server(github, tmp_path / "server", {"audit": {"enabled": False, "gpu_minutes": 0}})
        (server.data_dir / "processes").mkdir(parents=True)
        (server.data_dir / "processes/serve-0").write_text("serve-sample\n")
        with closing(sqlite3.connect(server.data_dir / "kernelgate.db")) as database:
            database.executescript(DUMP.read_text())
            left = database.execute(UNFINISHED).fetchall()
            assert {(name, status) for _, name, status in left} == {
                *(("event", "PENDING"), ("event", "ENQUEUED"), ("event", "DELAYED")),
                *(("measure", "PENDING"), ("audit", "ENQUEUED")),
            }
            with server:
                server.settle()
                runs = server.runs(measuring)
            assert not {row[0] for row in left} & {row[0] for row in database.execute(UNFINISHED)}

    assert [run.state for run in runs] == ["done"] and "reproduced" in measuring.summary
    assert "The caller checks." in half_published.summary
    assert [pull.conclusion for pull in (measuring, half_published, postponed)] == ["success", "neutral", "success"]
    assert len(project.issues) == 1 and "traceback" not in server.log
