"""Forks, closing, re-requests, merge queues, stacks, and branches that move."""

import pytest

from tests.support import kernels

HELPER = {"kernels/grid.py": "def blocks(n, size):\n    whole, rest = divmod(n, size)\n    return whole + (rest > 0)\n"}


def test_a_closed_pull_request_is_left_alone_until_it_is_reopened(project, settle):
    pull = project.open_pull(kernels.LOSES_CHECK, fork=True)
    settle()
    pull.close()
    pull.push(kernels.RESTORES_CHECK)
    pull.comment("/rebench")
    settle()
    assert pull.check is None and "closed" in pull.written("reply")[0]

    pull.reopen()
    settle()
    assert pull.conclusion == "success" and "Resolved since the last push" in pull.summary


@pytest.mark.parametrize("event", ["check_run", "check_suite"])
def test_a_re_request_from_a_fork_repairs_what_github_shows(project, settle, event):
    pull = project.open_pull(kernels.LOSES_CHECK, fork=True)
    settle()
    project.comments.clear()
    pull.check.update(status="queued", conclusion=None)
    if event == "check_run":
        pull.press("rerequested")
    else:
        project.emit(event, "rerequested", {event: {"head_sha": pull.head}})
    settle()
    assert pull.conclusion == "failure" and "launch-check" in pull.summary


def test_a_merge_group_gets_its_pull_requests_verdict_with_its_waivers(project, settle):
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    refused = pull.join_merge_queue()
    settle()
    pull.comment(f"/waive {pull.finding_id} The caller checks.")
    settle()
    project.push("main", kernels.harmless())
    accepted = pull.join_merge_queue()
    settle()
    assert [project.check(sha)["conclusion"] for sha in (refused, accepted)] == ["failure", "neutral"]


def test_a_merge_group_keeps_its_pull_requests_measurement(server, github, settle, runner):
    project = github.create_repository(kernels.files(trusted_authors=["author"]))
    pull = project.open_pull(kernels.FASTER, body=kernels.CLAIM)
    settle()
    project.push("main", kernels.harmless())
    group = pull.join_merge_queue()
    settle()
    assert project.check(group)["conclusion"] == "success" and len(server.runs(pull)) == 1


def test_a_merge_group_that_names_no_pull_request_is_reviewed_as_it_stands(project, settle):
    head = project.commit("main", kernels.LOSES_CHECK, "Merge")
    project.git.git("branch", "queue", head)
    group = {"head_sha": head, "head_ref": "queue", "base_sha": project.tip("main"), "base_ref": "refs/heads/main"}
    project.emit("merge_group", "checks_requested", {"merge_group": group})
    settle()
    assert "launch-check" in project.check(head)["output"]["summary"]


def test_a_commit_that_lands_on_the_target_is_found_without_a_push_to_the_pull_request(github, project, settle):
    pull, other = project.open_pull(HELPER), project.open_pull(kernels.harmless())
    pull.push(kernels.harmless("Else."))
    settle()
    assert pull.conclusion == "success"
    seen = len(github.requests)
    project.push("main", HELPER, "Add the helper")
    settle()
    assert "duplicate-commit" in pull.summary
    assert not [path for _, path, _ in github.requests[seen:] if other.head in path or "/2/" in path]


def test_a_child_is_held_by_its_blocked_parent_and_freed_by_its_waiver(project, settle):
    parent = project.open_pull(kernels.LOSES_CHECK)
    child = project.open_pull(kernels.harmless(), body="Depends on #1.", start=parent.head)
    settle()
    assert child.conclusion == "failure" and "blocked-parent" in child.summary
    assert not child.review_comments
    parent.comment(f"/waive {parent.finding_id} The caller checks.")
    settle()
    assert child.conclusion == "success"


def test_a_child_waits_for_its_parents_measurement(project, settle, runner):
    parent = project.open_pull(kernels.FASTER)
    child = project.open_pull(kernels.harmless(), body="Depends on #1.", start=parent.head)
    settle()
    assert child.conclusion == "action_required" and "pending-parent" in child.summary
    parent.comment("/rebench")
    settle()
    assert child.conclusion == "success"


def test_when_a_parent_lands_its_child_is_told_to_drop_the_copy(github, project, settle):
    parent = project.open_pull(HELPER, "Add the helper")
    child = project.open_pull(kernels.harmless(), body="Depends on #1.", start=parent.head)
    settle()
    assert child.conclusion == "success"
    github.held = []
    github.deliver(parent.merge())  # the push to the branch is never told
    settle()
    assert child.conclusion == "failure" and "duplicate-commit" in child.summary


def test_closing_a_dependency_blocks_what_depends_on_it(project, settle):
    parent = project.open_pull(HELPER)
    child = project.open_pull(kernels.harmless(), body="Depends on #1, and on #999.")
    settle()
    parent.close()
    settle()
    assert child.conclusion == "failure" and "dependency-not-landed" in child.summary


@pytest.mark.parametrize("protected", [False, True])
def test_the_policy_never_comes_from_a_parent_pull_requests_branch(project, settle, protected):
    parent = project.open_pull(kernels.policy(ignore=["kernels/**"]), branch="stack/one")
    if protected:
        project.protected.add(parent.branch)
    child = project.open_pull(kernels.LOSES_CHECK, base=parent.branch)
    settle()
    assert child.conclusion == "failure" and "launch-check" in child.summary


def test_the_policy_never_comes_from_an_unprotected_branch(project, settle):
    project.git.git("branch", "staging", "main")
    project.push("staging", kernels.policy(ignore=["kernels/**"]))
    pull = project.open_pull(kernels.LOSES_CHECK, base="staging")
    settle()
    assert "launch-check" in pull.summary


def test_a_second_pull_request_with_the_same_head_cannot_pass_the_first(github, project, settle):
    project.git.git("branch", "lax", "main")
    project.protected.add("lax")
    project.push("lax", kernels.policy(ignore=["kernels/**"]))
    blocked = project.open_pull(kernels.LOSES_CHECK)
    settle()
    github.held = []
    twin = project.open_pull({}, base="lax")
    twin.set_head(blocked.head)
    github.release()
    settle()
    assert "success" not in [conclusion for conclusion, _ in blocked.check["history"]]
    assert blocked.conclusion == "failure"

    blocked.close()
    settle()
    assert twin.conclusion == "neutral"


def test_a_neighbour_whose_commit_is_gone_does_not_stop_the_review(github, project, settle):
    github.held = []
    project.open_pull(HELPER, fork=True).head = "1" * 40
    github.held = None
    pull = project.open_pull(kernels.harmless())
    settle()
    assert pull.conclusion == "success"


def test_a_check_that_a_force_push_drops_is_reported_until_it_is_restored(github, settle):
    project = github.create_repository({kernels.KERNEL: kernels.UNCHECKED})
    pull = project.open_pull(kernels.RESTORES_CHECK)
    settle()
    pull.push({kernels.KERNEL: f"// Rebased.\n{kernels.UNCHECKED}"}, onto="main")
    settle()
    assert "Warning: check-lost-in-rebase" in pull.summary
    pull.push(kernels.harmless())
    settle()
    assert "Warning: check-lost-in-rebase" in pull.summary
    pull.push(kernels.RESTORES_CHECK)
    settle()
    assert "check-lost-in-rebase" in pull.summary.partition("Resolved since the last push")[2]


def test_an_ordinary_push_is_not_taken_for_a_force_push(github, settle):
    pull = github.create_repository({kernels.KERNEL: kernels.UNCHECKED}).open_pull(kernels.RESTORES_CHECK)
    settle()
    pull.push({kernels.KERNEL: f"// On second thoughts.\n{kernels.UNCHECKED}"})
    settle()
    assert pull.conclusion == "success" and "launch-check" not in pull.summary


def test_a_moved_target_costs_no_request_for_each_verdict_that_stays(github, project, settle):
    pulls = [project.open_pull({f"notes/{index}.md": "A note.\n"}) for index in range(4)]
    settle()
    seen = len(github.requests)
    project.push("main", kernels.harmless())
    settle()
    fetches = [path for _, path, _ in github.requests[seen:] if path.endswith("/info/refs")]
    calls = [path for _, path, _ in github.requests[seen:] if path.startswith("/repos/")]
    assert len(fetches) == len(pulls) > len(calls)


def test_a_native_stacks_child_is_reviewed_alone_and_moves_down_when_its_parent_lands(project, settle):
    parent = project.open_pull(HELPER, "Add the helper")
    child = project.open_pull(kernels.LOSES_CHECK, base=parent.branch)
    for position, pull in enumerate((parent, child), 1):
        pull.stack = {"id": 7, "number": 1, "position": position, "size": 2, "base": {"ref": "main"}}
        pull.emit("stacked")
    settle()
    assert (parent.conclusion, child.conclusion) == ("success", "failure")
    parent.merge()
    child.stack = None
    child.retarget("main")
    child.push(kernels.RESTORES_CHECK, onto="main")
    settle()
    assert child.conclusion == "success"
