"""The server's audit, over HTTP. A night passes by stopping the server and putting back its record of the last one."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from bot.audit import remote
from bot.audit.settings import AuditSettings
from bot.gate.policy import Policy
from bot.install import dry_run
from bot.store.database import open_database, sessions
from bot.store.pulls import Pulls
from tests.support import kernels, servers
from tests.support.github.issues import Issue
from tests.support.github.service import Fault, GitHub
from tests.support.processes import wait_until
from tests.support.server import Server
from tests.support.tools import kernelgate

YEARLY = {"audit": {"cron": "0 0 1 1 *", "gpu_minutes": 0}}
OFTEN = {"audit": {"cron": "* * * * * */2", "gpu_minutes": 0}}


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path / "github") as github:
        yield github


def audits(server):
    return sum(entry["message"] == "audited" for entry in server.log_entries)


def next_night(server):
    """Waits for an audit that began after now."""
    seen = audits(server)
    wait_until(lambda: audits(server) > seen + 1, lambda: f"an audit\n{server.log[-2000:]}")


def test_one_issue_is_edited_in_place_and_only_real_news_notifies(github, tmp_path):
    project = github.create_repository(kernels.files())
    forged = Issue(project, "Audit", "<!-- kernelgate:audit -->", "stranger")
    github.faults.append(Fault("POST", "/issues$", after=True))
    with Server(github, tmp_path / "server", OFTEN) as server:
        waived = project.open_pull(kernels.LOSES_CHECK, "Ping @everyone")
        server.settle("events")
        next_night(server)
        _, issue = project.issues.values()
        assert re.search(rf"\| #{waived.number} \| Ping @\u200beveryone \| blocked \| author", issue.body)
        assert issue.comments == []

        waived.comment(f"/waive {waived.finding_id} the caller checks")
        server.settle("events")
        waived.merge()
        server.settle("events")
        project.push("main", {kernels.KERNEL: kernels.UNCHECKED.replace("if (i < n) ", "")})
        issue.state = "closed"
        next_night(server)
        notices = " ".join(comment["body"] for comment in issue.comments)
        assert (notices.count("the caller checks"), notices.count("bypassed the gate")) == (1, 1), notices
        assert "bypassed the gate: bounds-guard" in notices
        assert issue.state == "open"

        before = len(issue.comments)
        next_night(server)
        assert len(issue.comments) == before
        assert re.search(r"### New since .*\n\nNothing\.", issue.body)
        assert "<h1>Audit of" in server.get(re.search(r"/evidence/\w+", issue.body)[0])
    assert [*project.issues.values()] == [forged, issue]
    assert forged.body == "<!-- kernelgate:audit -->"


@pytest.fixture
def database():
    with servers.postgres() as url:
        yield url


def test_missed_nights_are_made_up_once_by_two_servers(github, tmp_path, database):
    project = github.create_repository(kernels.files())
    project.open_pull(kernels.harmless())
    first, second = (Server(github, tmp_path / name, YEARLY | {"database": database}) for name in ("first", "second"))
    unfinished = text("SELECT count(*) FROM dbos.workflow_status WHERE status IN ('ENQUEUED', 'DELAYED', 'PENDING')")
    engine = open_database(database)

    def count(query):
        with engine.connect() as connection:
            return connection.scalar(query)

    with first:
        wait_until(lambda: count(text("SELECT count(*) FROM repositories")) and not count(unfinished))
    assert project.issues == {}, "no audit was due since the App came"
    with engine.begin() as connection:
        connection.execute(text("UPDATE repositories SET first_seen = '2020-06-01 00:00:00.000000'"))

    with first, second:
        wait_until(lambda: sum(path == "/installation/repositories" for _, path, _ in github.requests) >= 3)
        wait_until(lambda: project.issues and not count(unfinished))
    engine.dispose()
    assert audits(first) + audits(second) == len(project.issues) == 1


def test_a_missed_night_is_made_up_on_sqlite_too(github, tmp_path):
    project, database = github.create_repository(kernels.files()), f"sqlite:///{tmp_path}/kept.db"
    project.open_pull(kernels.harmless())
    engine = open_database(database)
    Pulls(sessions(engine)).note_repository(project.id, github.installation, project.name)
    with engine.begin() as connection:
        connection.execute(text("UPDATE repositories SET first_seen = '2020-06-01 00:00:00.000000'"))
    engine.dispose()
    with Server(github, tmp_path / "server", YEARLY | {"database": database}) as server:
        wait_until(lambda: audits(server), lambda: server.log)
    assert len(project.issues) == 1


def test_the_command_reads_a_repository_with_a_token_and_writes_nothing(github, tmp_path):
    project = github.create_repository(kernels.files())
    base = project.open_pull({"kernels/base.cu": kernels.CHECKED})
    project.open_pull(kernels.harmless(), body=f"Depends on #{base.number}")
    base.close()
    env = {"KERNELGATE_GITHUB_URL": github.url, "GH_TOKEN": github.issue_token(), "XDG_CACHE_HOME": str(tmp_path)}
    done = kernelgate("audit", project.name, "--format", "json", env=env)
    assert done.returncode == 1, done.stderr
    (campaign,) = json.loads(done.stdout)["campaigns"]
    assert [finding["kind"] for finding in campaign["findings"]] == ["dependency-not-landed"]
    assert {verb for verb, path, _ in github.requests if "git-upload-pack" not in path} == {"GET"}

    done = kernelgate("audit", "acme/absent", env=env)
    assert done.returncode == 2
    assert "could not read acme/absent: GitHub answered 404" in done.stderr


def test_a_merge_while_the_list_is_read_is_not_taken_for_a_direct_push(github, tmp_path, monkeypatch):
    project = github.create_repository(kernels.files())
    pull, real_list = project.open_pull(kernels.harmless()), remote._list

    def list_and_merge(client):
        index = real_list(client)
        if pull.state == "open":
            pull.merge()
        return index

    monkeypatch.setattr(remote, "_list", list_and_merge)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    reading = dry_run.reading(github.url, github.issue_token(), project.name, project.name)
    with reading as (client, mirrors), mirrors.open(client) as mirror:
        snapshot = remote.read_snapshot(client, mirror, lambda tip: Policy())
    assert (snapshot.branch.commit, dict(snapshot.open)) == (pull.merge_commit, {})


def test_the_schedule_counts_in_its_zone():
    settings = AuditSettings(timezone="Asia/Tokyo")
    due = datetime(2026, 3, 1, 18, tzinfo=UTC)
    assert settings.last_due(due + timedelta(hours=23)) == settings.last_due(due + timedelta(seconds=1)) == due


@pytest.mark.parametrize("wrong", [{"cron": "nightly"}, {"cron": "61 3 * * *"}, {"timezone": "Mars/Olympus"}])
def test_a_wrong_schedule_is_named(wrong):
    with pytest.raises(ValueError, match=f"`{next(iter(wrong))}` is"):
        AuditSettings(**wrong)
