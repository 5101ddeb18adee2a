"""The main story against an imitation of GitHub that others wrote.

There, a pull request's head moves only by "update branch", which sends no webhook. So the finding is waived instead
of fixed, and an edit tells of the new head.
"""

import re

from bot.github.app import EVENTS, PERMISSIONS
from tests.support import kernels
from tests.support.github.emulator import Emulator
from tests.support.processes import wait_until
from tests.support.server import Server


def test_blocked_then_waived_then_measured_and_approved_then_withdrawn(tmp_path, runner):
    github = Emulator(tmp_path)
    server = Server(github, tmp_path / "server", env=github.git_env)

    def ends(sha, conclusion):
        def shown():
            return [run["conclusion"] for run in github.call("GET", f"/commits/{sha}/check-runs")["check_runs"]]

        wait_until(lambda: shown() == [conclusion], lambda: f"{conclusion}, not {shown()}\n{server.log}", 60)
        server.settle()

    def ours():
        return [c["body"] for c in github.call("GET", "/issues/1/comments") if c["user"]["login"] == "gate[bot]"]

    def reviews():
        return [(review["commit_id"], review["state"]) for review in github.call("GET", "/pulls/1/reviews")]

    with github.running(PERMISSIONS, EVENTS), server:
        base = github.branch("main", kernels.files())
        head = github.branch("work", kernels.files() | kernels.FASTER | kernels.LOSES_CHECK, [base])
        github.call("POST", "/pulls", {"title": "Update", "body": kernels.CLAIM, "head": "work", "base": "main"})
        ends(head, "failure")
        (inline,) = github.call("GET", "/pulls/1/comments")
        assert "launch-check" in ours()[0] and (inline["path"], inline["line"]) == (kernels.KERNEL, kernels.CHECK_LINE)

        finding = inline["body"].partition(" -->")[0].rpartition(":")[2]
        github.call("POST", "/issues/1/comments", {"body": f"/waive {finding} The caller checks."})
        ends(head, "action_required")

        github.call("POST", "/issues/1/comments", {"body": "/rebench"}, by="author")
        wait_until(lambda: len(ours()) == 2, "a refusal")
        github.call("POST", "/issues/1/comments", {"body": "/rebench"})
        ends(head, "neutral")  # no benchmark reaches the kernel
        unreached = dict.fromkeys(re.findall(r"not-reached.*?(R-[0-9a-f]+)", ours()[0]))
        github.call("POST", "/issues/1/comments", {"body": "\n".join(f"/waive {id} Run by hand." for id in unreached)})
        ends(head, "success")
        assert "✅ reproduced" in ours()[0] and "no write access" in ours()[1]
        assert reviews() == [(head, "APPROVED")]

        github.call("PUT", "/pulls/1/update-branch", {})
        merged = github.copy("work", github.call("GET", "/pulls/1")["head"]["sha"])
        github.call("PATCH", "/pulls/1", {"body": "This makes it 9x faster."})
        ends(merged, "failure")
        assert reviews() == [(head, "DISMISSED")] and len(ours()) == 2
    assert "traceback" not in server.log
