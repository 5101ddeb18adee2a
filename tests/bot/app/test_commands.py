"""Who may run and waive, and on which commit."""

import json
import re

import pytest

from bot.gate.plan import MAX_TASKS
from tests.support import kernels
from tests.support.github.issues import Issue
from tests.support.github.service import Fault
from tests.support.processes import wait_until


@pytest.fixture
def pull(project, settle, runner):
    """From a fork, and waiting to be measured."""
    pull = project.open_pull(kernels.FASTER, body=kernels.CLAIM, fork=True)
    settle()
    return pull


def test_only_write_access_may_run(server, pull, settle):
    assert pull.conclusion == "action_required"
    commands = [pull.comment("/rebench", by="author") for _ in range(2)]
    pull.press("requested_action", by="stranger")
    settle()
    assert [command["reacted"] for command in commands] == [["confused"]] * 2
    assert ["no write access" in reply for reply in pull.written("reply")] == [True, True]  # one for each person
    assert not server.runs(pull)


def test_commands_in_quotes_code_edits_and_bots_comments_are_ignored(server, project, pull, settle):
    project.permissions["helper[bot]"] = "write"
    for body in ("> /rebench", "```\n/rebench\n```", "    /rebench", "Try `/rebench`", "<!--\n/rebench\n-->"):
        pull.comment(body)
    pull.comment("/rebench", by="helper[bot]")
    pull.announce(pull.add_comment("/rebench", "maintainer"), "edited")
    settle()
    assert not server.runs(pull) and not pull.written("reply")
    assert not any(comment["reacted"] for comment in pull.comments)


def test_a_command_that_starts_nothing_is_answered(server, pull, settle):
    commands = [
        ("/kernelgate help", "+1", "| `/waive ID reason` |"),
        ("/rebnech", "confused", "Did you mean `/rebench`?"),
        ("/rebench --card H100", "confused", "| `/waive ID reason` |"),
        ("/rebench gemm", "confused", "the policy has: cost"),
        ("/rebench --on B200", "confused", "no runner has a GPU that matches 'B200'"),
        ("/rebench --sha 0123456", "confused", "not `0123456`"),
        ("/waive G-00000000 Trust me.", "confused", "no finding or claim here has the id `G-00000000`"),
    ]
    for earlier, (command, reaction, answer) in enumerate(commands):
        comment = pull.comment(command)
        settle()
        (reply,) = pull.written("reply")[earlier:]
        assert answer in reply, command
        assert comment["reacted"] == [reaction] and not server.runs(pull), command


def test_a_named_benchmark_runs_though_it_is_not_due(server, project, settle, runner):
    pull = project.open_pull(kernels.harmless())
    settle()
    pull.comment("/rebench")
    pull.comment("Thanks!\r\n\r\n/Rebench cost\r\n")
    settle()
    (reply,) = pull.written("reply")
    assert "nothing to measure" in reply
    assert [(run.state, run.requested_by) for run in server.runs(pull)] == [("done", "maintainer")]


@pytest.mark.parametrize("order", [[0, 1], [1, 0]], ids=["comment-arrives-first", "push-arrives-first"])
def test_a_head_newer_than_the_command_is_not_run(server, github, pull, settle, order):
    github.held = []
    pull.comment("/rebench")
    pull.push({kernels.COST: "cost: 30\n"})
    for index in order:
        github.deliver(github.held[index])
        settle()
    (reply,) = pull.written("reply")
    assert not server.runs(pull) and pull.conclusion == "action_required"

    github.held = None
    pull.comment(re.search(r"`(/rebench --sha \w+)`", reply)[1])
    settle()
    assert pull.approved == [pull.head]


def test_the_button_runs_only_its_own_commit_and_the_check_shows_progress(server, pull, settle):
    first = pull.check
    assert [button["label"] for button in first["actions"]] == ["Rebench"]
    pull.push(kernels.ENDLESS)
    settle()
    pull.press("requested_action", run=first)
    settle()
    assert not server.runs(pull)

    pull.press("requested_action")
    wait_until(lambda: re.match("Measuring: (?!waiting)", pull.check["output"]["title"]), "progress")
    assert pull.check["status"] == "in_progress"
    pull.comment("/rebench")
    wait_until(lambda: any("already under way" in reply for reply in pull.written("reply")), "a reply")
    pull.close()
    settle()
    assert [run.state for run in server.runs(pull)] == ["cancelled"]
    assert pull.conclusion == "cancelled"


def test_a_command_delivered_twice_runs_once(server, github, pull, settle):
    github.faults.append(Fault("POST", r"/reviews$", after=True))
    comment = pull.comment("/rebench")
    settle()
    pull.announce(comment, "created")
    settle()
    assert len(server.runs(pull)) == len(pull.reviews) == 1


def test_every_attempt_is_counted_and_reruns_are_limited(server, pull, settle):
    for _ in range(3):
        pull.comment("/rebench")
        settle()
    assert [run.job.tasks[0].attempt for run in server.runs(pull)] == [1, 2]
    assert "measured 2 times" in pull.summary
    (reply,) = pull.written("reply")
    assert "limited to 2 an hour" in reply


def test_a_trusted_authors_pull_request_is_measured_unasked_once_it_is_ready(server, github, settle, runner):
    project = github.create_repository(kernels.files(trusted_authors=["Regular"]))
    pull = project.open_pull(kernels.FASTER, body=kernels.CLAIM, author="regular", draft=True, fork=True)
    borrowed = project.open_pull(kernels.BARELY_FASTER, author="regular", fork="stranger")
    self_trusting = project.open_pull(kernels.FASTER | kernels.policy(trusted_authors=["author"]), body=kernels.CLAIM)
    settle()
    assert not any(map(server.runs, (pull, borrowed, self_trusting)))

    pull.set_draft(False)
    settle()
    assert [run.requested_by for run in server.runs(pull)] == [None]
    assert pull.approved == [pull.head]


def test_a_waiver_shows_its_giver_and_reason_and_covers_no_other_loss(project, settle):
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    command = pull.comment(f"/waive {pull.finding_id} The caller checks it, says @owner.")
    settle()
    assert pull.conclusion == "neutral" and command["reacted"] == ["+1"]  # as its kernel has not been run
    assert re.search("maintainer.*The caller checks it", pull.summary) and "@owner" not in pull.summary

    pull.push(kernels.harmless())
    settle()
    assert pull.conclusion == "neutral"

    pull.push({kernels.KERNEL: kernels.UNCHECKED.replace("if (i < n) ", "")})
    settle()
    assert pull.conclusion == "failure"


def test_a_waiver_does_not_cover_a_loss_that_has_grown(github, settle):
    twice = kernels.CHECKED + kernels.CHECKED.partition("\n\n")[2].replace("launch_scale", "launch_again")
    line = kernels.CHECKED.splitlines(keepends=True)[kernels.CHECK_LINE - 1]
    pull = github.create_repository({kernels.KERNEL: twice}).open_pull({kernels.KERNEL: twice.replace(line, "", 1)})
    settle()
    pull.comment(f"/waive {pull.finding_id} Only this one.")
    settle()
    assert pull.conclusion == "neutral"
    pull.push({kernels.KERNEL: twice.replace(line, "")})
    settle()
    assert pull.conclusion == "failure"


@pytest.mark.parametrize(
    ("author", "by", "conclusion"),
    [("author", "author", "failure"), ("maintainer", "maintainer", "failure"), ("owner", "owner", "neutral")],
)
def test_only_an_admin_may_waive_on_their_own_pull_request(project, settle, author, by, conclusion):
    pull = project.open_pull(kernels.LOSES_CHECK, author=author)
    settle()
    pull.comment(f"/waive {pull.finding_id} It is fine.", by=by)
    settle()
    assert pull.conclusion == conclusion
    assert len(pull.written("reply")) == (conclusion == "failure")


def test_a_waiver_of_a_measurement_does_not_cover_a_push_that_races_it(github, pull, settle):
    ids = set(re.findall(r"`([A-Z]-[0-9a-f]{8})`", pull.summary))
    github.held = []
    pull.comment("\n".join(f"/waive {id} Measured by hand." for id in ids))
    pull.push(kernels.BARELY_FASTER)
    github.release()
    settle()
    assert pull.conclusion == "action_required"
    assert "pushed after you wrote this" in pull.written("reply")[0]


def test_a_command_sent_as_the_pull_request_opens_is_obeyed(server, github, project, settle, runner):
    github.held = []
    pull = project.open_pull(kernels.FASTER, body=kernels.CLAIM)
    pull.comment("/rebench --on cpu")
    github.release()
    settle()
    assert pull.approved == [pull.head], pull.written("reply")


@pytest.mark.parametrize("trusted", [False, True])
def test_on_a_pull_request_older_than_the_app_only_trusted_code_runs_without_its_commit_named(
    server, github, settle, runner, trusted
):
    project = github.create_repository(kernels.files(trusted_authors=["author"] * trusted))
    github.held = []
    pull = project.open_pull(kernels.FASTER, draft=True)
    github.held = None
    pull.comment("/rebench")
    settle()
    assert len(server.runs(pull)) == trusted
    assert [f"/rebench --sha {pull.head[:12]}" in reply for reply in pull.written("reply")] == [True] * (not trusted)


def test_a_benchmark_that_the_pull_request_supplies_runs_on_request_and_passes_only_once_accepted(
    server, github, settle, runner
):
    project = github.create_repository({kernels.COST: "cost: 100\n"})
    pull = project.open_pull(kernels.FASTER | kernels.policy(), body=kernels.CLAIM)
    pull.comment("/rebench")
    settle()
    assert not server.runs(pull) and "/rebench --supplied" in pull.summary
    assert "/rebench --supplied" in pull.written("reply")[0]

    pull.comment("/rebench --supplied")
    settle()
    assert "✅ reproduced" in pull.summary and "supplied by this PR" in pull.summary
    assert pull.conclusion == "action_required" and not pull.reviews

    pull.comment(f"/waive {re.search(r'supplied-benchmark.*?(R-[0-9a-f]+)', pull.summary)[1]} I have read it.")
    settle()
    assert pull.conclusion == "success" and pull.approved == [pull.head]


def test_a_command_on_an_issue_is_ignored(project, settle):
    issue = Issue(project, "A question", "", "author")
    comment = issue.add_comment("/rebench", "maintainer")
    project.emit("issue_comment", "created", {"issue": issue.data(), "comment": comment})
    settle()
    assert issue.comments == [comment] and not comment["reacted"]


def test_a_plain_rebench_goes_on_past_the_limit_of_one_plan(github, server, settle, runner):
    (benchmark,) = json.loads(kernels.policy()[kernels.POLICY])["benchmarks"].values()
    many = {f"cost{index}": benchmark | {"build": "exit 1"} for index in range(MAX_TASKS + 1)}
    pull = github.create_repository(kernels.files(benchmarks=many)).open_pull(kernels.FASTER)
    settle()
    pull.comment("/rebench")
    settle()
    assert [len(run.job.tasks) for run in server.runs(pull)] == [MAX_TASKS, 1]


def test_a_waiver_follows_its_losses_into_findings_with_other_ids(github, settle):
    def sources(text):
        return {f"kernels/k{n}.cu": text.replace("scale", f"scale{n}") for n in range(7)}

    project = github.create_repository(sources(kernels.CHECKED) | kernels.policy(ignore=["kernels/k0.cu"]))
    pull = project.open_pull(sources(kernels.UNCHECKED))
    settle()
    (id,) = set(re.findall(r"G-[0-9a-f]{8}", pull.summary))
    pull.comment(f"/waive {id} The caller checks them.")
    settle()
    for ignored, conclusion in ((["kernels/k0.cu", "kernels/k1.cu"], "neutral"), ([], "failure")):
        project.push("main", kernels.policy(ignore=ignored))
        settle()
        assert pull.conclusion == conclusion and id not in pull.summary
