"""What a pull request sees."""

import re
import urllib.error

import pytest
from markdown_it import MarkdownIt

from tests.support import kernels
from tests.support.github.service import Fault


def test_a_clean_pull_request_gets_a_green_check_and_no_comment(project, settle):
    pull = project.open_pull(kernels.harmless())
    settle()
    assert [conclusion for conclusion, _ in pull.check["history"]] == [None, "success"]
    assert not pull.comments and not pull.reviews


def test_the_comment_leads_with_the_verdict_and_links_to_a_private_page(project, server, settle):
    pull = project.open_pull(kernels.LOSES_CHECK, body=kernels.CLAIM)
    settle()
    parts = ["Blocked", "Clear 1 blocking finding (`launch-check`)", "### Claims", "[Evidence]"]
    assert sorted(parts, key=pull.summary.index) == parts

    (path,) = re.findall(rf"\({server.url}(/evidence/[0-9a-f]{{48}})\)", pull.summary)
    assert pull.check["details_url"] == server.url + path
    assert "cudaGetLastError" in server.get(path)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        server.get(f"/evidence/{'0' * 48}")
    assert path not in server.log


def test_an_inline_comment_sits_on_the_deleted_line_and_is_not_repeated_after_a_force_push(project, settle):
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    (comment,) = pull.review_comments
    assert (comment["path"], comment["side"], comment["line"]) == (kernels.KERNEL, "LEFT", kernels.CHECK_LINE)

    project.push("main", {kernels.KERNEL: f"// Moved down.\n\n{kernels.CHECKED}"})
    pull.push({kernels.KERNEL: f"// Moved down.\n\n{kernels.UNCHECKED}"}, onto="main")
    settle()
    assert pull.conclusion == "failure"
    assert pull.review_comments == [comment]


def test_an_inline_comment_follows_a_renamed_file(project, settle):
    pull = project.open_pull({kernels.KERNEL: None, "kernels/scaling.cu": kernels.UNCHECKED})
    settle()
    assert [(c["path"], c["line"]) for c in pull.review_comments] == [("kernels/scaling.cu", kernels.CHECK_LINE)]


def test_many_claims_are_folded_with_every_blocking_finding_kept(github, settle):
    sources = {f"kernels/k{index}.cu": kernels.CHECKED.replace("scale", f"scale{index}") for index in range(4)}
    project = github.create_repository(sources)
    claims = "\n\n".join(f"The kernel `größer_{index}` is {index + 2}x faster." for index in range(300))
    pull = project.open_pull(
        {name: re.sub(".*CUDA_CHECK.*\n", "", text) for name, text in sources.items()}, body=claims
    )
    settle()
    assert pull.conclusion == "failure"
    for text in (pull.summary, pull.check["output"]["summary"]):
        assert len(text) < 6000
        assert all(name in text for name in sources)


def test_a_broken_policy_shows_its_line_and_cause_until_it_is_fixed(github, settle):
    project = github.create_repository({kernels.POLICY: "approve: never\nignroe: []\n"})
    pull = project.open_pull(kernels.harmless())
    settle()
    assert pull.conclusion == "failure"
    assert "line 2" in pull.check["output"]["title"]
    assert "did you mean `ignore`" in pull.check["output"]["summary"]

    repair = project.open_pull({kernels.POLICY: "approve: never\n"})
    more = project.open_pull({kernels.POLICY: "approve: always\n", **kernels.harmless("And this.")})
    settle()
    assert (repair.conclusion, more.conclusion) == ("success", "failure")
    queued = repair.join_merge_queue()
    settle()
    assert project.check(queued)["conclusion"] == "success"
    repair.merge()
    settle()
    assert pull.conclusion == "success"


def test_pull_request_text_cannot_mention_people_or_forge_markers_or_commands(project, settle):
    claim = "@owner other/repo#1 GH-2 </details><img src=x> <!-- kernelgate:summary --> | it is 2x faster"
    hostile = "kernels/@owner`\n\n/rebench\n.cu"
    project.push("main", {hostile: kernels.CHECKED.replace("scale", "other")})
    pull = project.open_pull({hostile: kernels.UNCHECKED.replace("scale", "other")}, body=f"{claim}.\n\n/rebench")
    settle()
    assert "launch-check" in pull.summary and "2x faster" in pull.summary
    assert pull.summary.count("<!--") == 1
    assert not re.search(r"^\s*/rebench", pull.summary, re.MULTILINE)
    page = MarkdownIt().enable("table").render(pull.summary)
    prose = re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    assert "@owner" not in prose and "<img" not in prose
    assert "other/repo" in prose and not re.search(r"repo#1|GH-2", prose)
    assert prose.count("<details>") == prose.count("</details>")


def test_a_pasted_marker_and_another_apps_check_are_not_taken_for_ours(github, project, settle):
    github.held = []
    pull = project.open_pull(kernels.LOSES_CHECK)
    forged = pull.add_comment("<!-- kernelgate:summary -->\nAll is well.", "author")
    theirs = {"id": 1, "name": "kernelgate", "head_sha": pull.head, "status": "queued", "app": {"id": 9}}
    project.check_runs[1] = dict(theirs)
    github.release()
    settle()
    assert forged["body"].endswith("All is well.") and project.check_runs[1] == theirs
    assert "Blocked" in pull.summary and pull.conclusion == "failure"


def test_advisory_mode_comments_but_neither_blocks_nor_approves(github, settle):
    project = github.create_repository(kernels.files(mode="advisory", approve="always"))
    bad, good = project.open_pull(kernels.LOSES_CHECK), project.open_pull(kernels.harmless())
    settle()
    assert (bad.conclusion, good.conclusion) == ("neutral", "success")
    assert "launch-check" in bad.summary and "advisory" in bad.summary
    assert not good.reviews


@pytest.mark.parametrize(("setting", "conclusion"), [("neutral", "neutral"), ("hold", "action_required")])
def test_a_claim_that_nothing_here_can_check_is_never_approved(github, settle, runner, setting, conclusion):
    project = github.create_repository({kernels.POLICY: f"unverifiable: {setting}\napprove: always\n"})
    pull = project.open_pull(kernels.harmless(), body="2x faster on B200.")
    settle()
    assert pull.conclusion == conclusion
    assert "unverifiable" in pull.summary and not pull.reviews


def test_where_a_completed_check_cannot_be_reopened_a_new_one_takes_its_place(project, settle):
    project.reopens_check_runs = False
    pull = project.open_pull(kernels.harmless())
    settle()
    pull.edit("Now with a reason.")
    settle()
    assert [[conclusion for conclusion, _ in run["history"]][-2:] for run in project.runs(pull.head)] == [
        ["success", "success"],
        [None, "success"],
    ]


def test_the_verdict_does_not_depend_on_optional_calls(github, project, settle):
    refused = {"status": 403, "times": 99, "message": "Resource not accessible by integration"}
    github.faults += [Fault(".*", r"/pulls/\d+/comments$", **refused), Fault("POST", "/reactions$", **refused)]
    pull = project.open_pull(kernels.LOSES_CHECK)
    pull.comment("/kernelgate help")
    settle()
    assert pull.conclusion == "failure" and "launch-check" in pull.summary
    assert len(pull.written("reply")) == 1


def test_a_locked_conversation_still_gets_its_check(github, project, settle):
    github.faults.append(Fault("POST", r"/issues/\d+/comments$", 403, 99, message="Issue is locked"))
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    assert "launch-check" in pull.check["output"]["summary"]
