"""A full disk, a damaged mirror, and a GitHub that refuses, throttles or forgets."""

import itertools
import math
import shutil
import time
import urllib.error
from datetime import UTC, datetime

import pytest

from bot.github.app import App
from bot.github.client import AccessToken, Client
from bot.github.mirror import FetchError, Mirrors
from tests.support import disk, kernels
from tests.support.github.service import TOO_QUICKLY, Delivery, Fault, GitHub
from tests.support.processes import wait_until
from tests.support.server import Server


def test_a_full_disk_is_reported_and_outlasted_and_an_expired_check_is_restored(tmp_path):
    with GitHub(tmp_path / "github") as github:
        server = Server(github, tmp_path / "server", {"audit": {"enabled": False}})
        with disk.small_disk(server.data_dir, 32), server:
            project, fillers = github.create_repository(kernels.files()), []
            archived = project.open_pull(kernels.harmless("Old."))
            server.settle()
            project.check_runs.clear()
            # Once as the review starts, and once after its last write, when only DBOS has more to store.
            for path in ("/info/refs$", "/collaborators/"):
                github.faults.append(Fault("GET", path, None, then=lambda: fillers.append(disk.fill(server.data_dir))))
                if not project.pulls.get(2):
                    pull = project.open_pull(kernels.LOSES_CHECK)
                else:
                    asked = pull.comment("/kernelgate help")
                    wait_until(lambda asked=asked: asked["reacted"], lambda: server.log)
                wait_until(lambda: fillers, "the disk to fill")
                with pytest.raises(urllib.error.HTTPError, match="503"):
                    server.get("/healthz")
                unheard = pull.comment("/kernelgate help")
                time.sleep(1)
                fillers.pop().unlink()
                wait_until(lambda unheard=unheard: unheard["reacted"], lambda: server.log)
                server.settle()
            assert pull.conclusion == "failure" and "launch-check" in pull.summary
            assert archived.conclusion == "success"
            assert "ok" in server.get("/healthz") and "stranded" in server.log and "internal error" not in server.log


@pytest.mark.parametrize("damage", disk.DAMAGE)
def test_a_damaged_mirror_is_made_again_even_while_it_is_in_use(github, project, tmp_path, damage):
    mirrors, client = Mirrors(tmp_path), Client(github.url, AccessToken(github.issue_token()), project.name)

    def read():
        with mirrors.open(client) as mirror:
            return mirror.repo.read(mirror.fetch(["main"])["main"], kernels.KERNEL).decode()

    with mirrors.open(client) as in_use:
        read()
        disk.DAMAGE[damage](in_use.repo.path)
        project.git.git("update-ref", "refs/heads/main", project.commit("main", kernels.harmless(), "More"))
        try:
            assert read() == kernels.CHECKED
        except FetchError:  # which the queue tries again
            assert read() == kernels.CHECKED
    mirrors.trim(2**30)
    assert len(list(tmp_path.glob("*.git"))) == 1


def test_a_mirror_whose_making_was_cut_short_fails_no_pull_request(server, project, settle):
    project.open_pull(kernels.harmless())
    settle()
    shutil.rmtree(server.data_dir / f"mirrors/{project.id}.git/objects")
    disk.DAMAGE["stale config.lock"](server.data_dir / f"mirrors/{project.id}.git")
    pull = project.open_pull(kernels.harmless("Again."))
    settle()
    assert [conclusion for conclusion, _ in pull.check["history"]] == [None, "success"]


@pytest.mark.parametrize("message", ["Forbidden", "Resource not accessible by integration"])
def test_a_command_outlasts_a_spell_of_403s(github, project, settle, message):
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    github.faults.append(Fault(".*", "", 403, times=3 if "integration" in message else 9, message=message))
    pull.comment(f"/waive {pull.finding_id} The caller checks.")
    settle()
    assert pull.conclusion == "neutral" and "The caller checks." in pull.summary


def test_a_passing_403_loses_no_comment_and_leaves_no_approval_standing(github, settle):
    pull = github.create_repository(kernels.files(approve="always")).open_pull(kernels.harmless())
    settle()
    github.faults += [Fault("PUT", "/dismissals$", 403, 5), Fault("POST", r"/issues/\d+/comments$", 403)]
    pull.push(kernels.LOSES_CHECK)
    settle()
    assert not pull.approved and "launch-check" in pull.summary


def test_a_command_that_keeps_failing_is_answered(github, project, settle):
    pull = project.open_pull(kernels.harmless())
    settle()
    github.faults.append(Fault("GET", "/pulls$", 200, math.inf, message="not a list"))
    pull.comment("/rebench")
    settle()
    (reply,) = pull.written("reply")
    assert "Please try again" in reply


def test_an_inline_comment_that_is_throttled_is_posted_later(github, project, settle):
    github.faults.append(Fault("POST", r"/pulls/\d+/comments$", **TOO_QUICKLY))
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    assert len(pull.review_comments) == 1


def test_a_check_that_github_marks_stale_is_replaced(project, settle):
    pull = project.open_pull(kernels.harmless())
    settle()
    pull.check["conclusion"] = "stale"
    project.emit("check_suite", "completed", {"check_suite": {"head_sha": pull.head, "conclusion": "stale"}})
    settle()
    assert [run["conclusion"] for run in project.runs(pull.head)] == ["stale", "success"]


def test_a_long_list_of_deliveries_is_read_though_every_other_request_fails(tmp_path):
    with GitHub(tmp_path) as github:
        attempt = {"delivery": Delivery("push", {}), "status_code": 0, "delivered_at": "2026-01-02T00:00:00Z"}
        github.attempts = [attempt | {"id": id} for id in range(1, 551)]
        answers = itertools.cycle([Fault("", ""), None])
        github.choose_fault = lambda verb, path: next(answers)
        listed = App(github.url, github.app_id, github.private_key).deliveries(datetime(2026, 1, 1, tzinfo=UTC))
    assert [delivery.id for delivery in listed] == list(range(550, 0, -1))
