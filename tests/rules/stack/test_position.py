import json
from dataclasses import replace

import pytest

from rules.pull_request import NativeStack
from rules.stack.index import PullRequestIndex
from tests.support.stacks import diverge, findings, lines, position, pull
from tests.support.tools import kernelgate

A, B, C = ({f"{word}.cu": lines(word)} for word in "abc")
SHA = "0" * 40


@pytest.fixture
def stack(repo):
    """The fork from `main`, and three commits on `pr`."""
    commits, _ = diverge(repo, {"k.cu": "start\n"}, [A, B, C], [{"m.cu": "moved on\n"}])
    return repo.git("rev-parse", "main^"), *commits


def numbers(prs):
    return [pr.number for pr in prs]


def test_a_stacked_pull_request_starts_at_its_parent(repo, stack):
    _, a, b, c = stack
    found = position(repo, prs=[pull(1, a), pull(2, b, "Depends on #1"), pull(3, c, "Depends on #2")])
    assert (found.base, found.pr.number, numbers(found.parents)) == (b, 3, [2, 1])
    assert position(repo, description="Depends on #2").base == stack[0]


def test_naming_a_parent_hides_no_commit_from_review(repo, stack):
    fork, _, b, c = stack
    repo.branch("differing", b)
    differing = repo.commit({"b.cu": "mended since\n"})
    for parent in (
        pull(2, b, state="closed"),
        pull(2, b, state="merged"),
        pull(2, SHA),
        pull(2, differing),
        pull(2, c),
    ):
        found = position(repo, description="Depends on #2 and #9", prs=[parent])
        assert (found.base, found.parents) == (fork, ())


def test_after_merging_the_target_the_parent_is_kept_but_the_base_is_the_target(repo, stack):
    repo.checkout("pr")
    repo.git("merge", "--no-edit", "main")
    found = position(repo, description="Depends on #1", prs=[pull(1, stack[1])])
    assert (found.base, numbers(found.parents)) == (repo.git("rev-parse", "main"), [1])


def test_a_parent_that_is_the_target_is_merged_in_only_by_a_native_stack(repo, stack):
    _, _, b, c = stack
    assert position(repo, target=b, prs=[pull(1, b), pull(2, c, base_ref="branch-1")]).parents == ()
    native = [pull(n, head, stack=NativeStack(7, place, "main")) for n, head, place in ((5, b, 1), (4, c, 2))]
    assert numbers(position(repo, target=b, prs=native).parents) == [5]


def test_a_pull_request_in_a_native_stack_has_merged_no_other_work(repo, stack):
    _, _, b, c = stack
    native = [pull(n, head, stack=NativeStack(7, place, "main")) for n, head, place in ((5, b, 1), (4, c, 2))]
    assert [(f.severity, f.message) for f in findings(repo, target=b, prs=native)] == [
        ("note", "It depends on #5, still open.")
    ]


def test_ghstack_builds_on_a_commit_with_the_files_of_the_parent(repo, stack):
    fork, a, b, _ = stack
    parent = repo.git("commit-tree", f"{a}^{{tree}}", "-p", fork, "-m", "Update")
    body = "Stack from [ghstack](https://example.com) (oldest at bottom):\n* __->__ #2\n* #1\n"
    prs = [pull(1, parent, base_ref="gh/someone/1/base"), pull(2, b, body, base_ref="gh/someone/2/base")]
    found = position(repo, head=b, prs=prs)
    assert (found.base, numbers(found.parents), found.landing_branch) == (a, [1], "main")
    assert [f.kind for f in findings(repo, head=b, prs=prs)] == ["dependency-open"]


def test_the_landing_branch_is_at_the_foot_of_the_chain():
    prs = [pull(1, SHA, base_ref="release"), pull(2, SHA, base_ref="branch-1"), pull(3, SHA, base_ref="branch-2")]
    prs += [pull(4, SHA, from_fork=True), pull(5, SHA, base_ref="branch-4")]
    prs += [pull(6, SHA, base_ref="branch-7"), pull(7, SHA, base_ref="branch-6")]
    index = PullRequestIndex(prs)
    assert [index.landing_branch(pr) for pr in prs[:5]] == ["release", "release", "release", "main", "branch-4"]
    assert index.landing_branch(prs[5]) == "branch-6"


def test_a_pull_request_from_the_trunk_is_nobody_s_parent():
    index = PullRequestIndex([replace(pull(1, SHA, base_ref="release"), head_ref="main"), pull(2, SHA)])
    assert (index.dependencies(index[1]), index.landing_branch(index[1])) == ((), "main")


def test_a_child_is_not_blamed_for_its_parent_but_waits_while_it_is_blocked(repo, tmp_path):
    (parent, head), _ = diverge(repo, C, [B, A], [B])
    row = {"title": "Change", "body": "", "state": "OPEN", "baseRefName": "main", "headRefName": "branch"}
    rows = [row | {"number": 1, "headRefOid": parent}, row | {"number": 2, "headRefOid": head, "body": "Depends on #1"}]
    (prs := tmp_path / "prs.json").write_text(json.dumps(rows))
    done = kernelgate("review", "--repo", repo.path, "--base", "main", "--head", "pr", "--prs", prs, "--format", "json")
    assert [found["kind"] for found in json.loads(done.stdout)["findings"]] == ["blocked-parent", "dependency-open"]
    assert done.returncode == 1
