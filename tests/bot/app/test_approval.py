"""An approval rests on one commit, one target branch and one set of claims."""

import pytest

from tests.support import kernels
from tests.support.github.service import Fault
from tests.support.processes import wait_until


@pytest.fixture
def measured(project, settle, runner):
    def open_and_measure(files):
        pull = project.open_pull(files, body=kernels.CLAIM)
        settle()
        pull.comment("/rebench")
        settle()
        return pull

    return open_and_measure


@pytest.fixture
def approving(github):
    return github.create_repository(kernels.files(approve="always"))


def states(pull):
    return [review["state"] for review in pull.reviews]


def test_only_an_edit_that_changes_the_claims_withdraws_the_approval(server, measured, settle):
    pull = measured(kernels.FASTER)
    assert pull.head in pull.reviews[0]["body"]
    pull.edit(f"With thanks to the profiler.\n\n{kernels.CLAIM}")
    settle()
    assert states(pull) == ["APPROVED"]

    pull.edit("This makes it 9x faster.")
    settle()
    assert states(pull) == ["DISMISSED"] and pull.conclusion == "failure"
    assert len(server.runs(pull)) == 1


def test_a_refutation_stays_on_record_when_the_claim_is_edited_away(measured, settle):
    pull = measured(kernels.BARELY_FASTER)
    pull.edit("A small clean-up.")
    settle()
    assert pull.conclusion == "failure" and "refuted" in pull.summary and not pull.reviews


def test_unchanged_trees_are_not_measured_again(server, project, measured, settle):
    pull = measured(kernels.FASTER)
    project.push("main", kernels.harmless())
    pull.push(kernels.FASTER, "Reworded", onto=f"{pull.head}~")
    settle()
    assert states(pull) == ["DISMISSED", "APPROVED"] and pull.approved == [pull.head]
    assert len(server.runs(pull)) == 1


def test_a_push_ends_the_old_heads_run_and_its_result_lands_nowhere(server, project, settle, runner):
    pull = project.open_pull(kernels.ENDLESS, body=kernels.CLAIM)
    settle()
    pull.comment("/rebench")
    wait_until(lambda: [run for run in server.runs(pull) if run.state == "running"], "the run to start")
    old = pull.head
    pull.push({"fast/slow": None})
    settle()
    assert [run.state for run in server.runs(pull)] == ["cancelled"]
    assert (project.check(old)["conclusion"], pull.conclusion) == ("cancelled", "action_required")


def test_a_result_that_ends_after_an_untold_push_does_not_approve_it(github, project, settle, runner):
    pull = project.open_pull(kernels.FASTER, body=kernels.CLAIM)
    settle()
    github.held = []
    github.faults.append(Fault("POST", "/reactions$", then=lambda: pull.push(kernels.BARELY_FASTER)))
    pull.comment("/rebench")
    github.deliver(github.held[0])
    settle()
    assert pull.conclusion == "action_required" and not pull.approved


def test_a_push_that_lands_as_the_approval_is_sent_is_not_approved(github, approving, settle):
    github.held = []
    pull = approving.open_pull(kernels.harmless())
    reviewed = pull.head
    github.faults.append(Fault("GET", "/reviews$", then=lambda: pull.push(kernels.LOSES_CHECK)))
    github.release()
    settle()
    assert [(review["commit_id"], review["state"]) for review in pull.reviews] == [(reviewed, "DISMISSED")]


def test_a_retarget_withdraws_the_approval(approving, settle):
    approving.git.git("branch", "release", "main")
    approving.protected.add("release")
    approving.push("release", kernels.policy(approve="never"))
    pull = approving.open_pull(kernels.harmless())
    settle()
    assert pull.approved == [pull.head]
    pull.retarget("release")
    settle()
    assert states(pull) == ["DISMISSED"] and pull.conclusion == "success"


def test_never_means_never(github, settle, runner):
    project = github.create_repository(kernels.files(approve="never", trusted_authors=["author"]))
    pull = project.open_pull(kernels.FASTER, body=kernels.CLAIM)
    settle()
    assert pull.conclusion == "success" and "✅ reproduced" in pull.summary and not pull.reviews


def test_a_draft_is_reviewed_but_not_approved(approving, settle):
    pull = approving.open_pull(kernels.harmless(), draft=True)
    settle()
    assert pull.conclusion == "success" and not pull.reviews
    pull.set_draft(False)
    settle()
    assert pull.approved == [pull.head]
    pull.set_draft(True)
    settle()
    assert not pull.approved


def test_an_error_withdraws_the_approval(approving, settle):
    pull = approving.open_pull(kernels.harmless())
    settle()
    approving.push("main", {kernels.POLICY: "approve: sometimes\n"})
    settle()
    assert states(pull) == ["DISMISSED"] and pull.conclusion == "failure"
