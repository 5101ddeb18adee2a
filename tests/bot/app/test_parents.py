"""What a parent's verdict, and a waiver of it, mean for its child."""

from bot.gate.static import parent_finding_id
from tests.support import kernels

OTHER = {"kernels/other.cu": kernels.CHECKED.replace("scale", "other")}


def test_a_waiver_of_a_blocked_parent_lasts_until_the_parent_has_a_new_finding(github, settle):
    project = github.create_repository(kernels.files() | OTHER)
    parent = project.open_pull(kernels.LOSES_CHECK)
    child = project.open_pull(kernels.harmless(), body="Depends on #1.", start=parent.head)
    settle()
    waive = f"/waive {parent_finding_id(1, 'blocked')} They land together."
    child.comment(waive)
    settle()
    for files, conclusion in (
        ({"notes.md": "More.\n"}, "success"),
        ({"kernels/other.cu": kernels.UNCHECKED.replace("scale", "other")}, "failure"),
    ):
        parent.push(files)
        child.push(kernels.harmless(), onto=parent.head)
        settle()
        assert child.conclusion == conclusion
    assert "success" not in [conclusion for conclusion, _ in child.check["history"]]
    child.comment(waive)
    settle()
    assert child.conclusion == "success"


def test_a_parent_that_was_never_reviewed_holds_its_child_by_its_claims(github, project, settle):
    github.held = []
    parent = project.open_pull(kernels.FASTER, body=kernels.CLAIM)
    github.held = None
    child = project.open_pull(kernels.harmless(), body="Depends on #1.", start=parent.head)
    settle()
    assert child.conclusion == "action_required" and "pending-parent" in child.summary
