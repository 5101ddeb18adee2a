"""`kernelgate audit` on a base that never landed, a second copy of it, and a guard that must go first."""

import json
from types import SimpleNamespace

import pytest

from tests.support import campaign
from tests.support.repos import Repo
from tests.support.tools import kernelgate


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("story")
    repo = Repo(folder / "repo")
    prs = campaign.build(repo)
    (folder / "prs.json").write_text(campaign.as_listed(prs))

    def run(*args):
        return kernelgate(
            "audit", "--repo", repo.path, "--base", "main", "--prs", folder / "prs.json", *args, afresh=True
        )

    def snapshot():
        return {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        before, done = snapshot(), run("--format", "json")
        assert done.returncode == 1, done.stderr
        assert snapshot() == before
        yield SimpleNamespace(folder=folder, repo=repo, prs=prs, run=run, done=done, report=json.loads(done.stdout))


def of_kind(holder, kind):
    return [finding for finding in holder["findings"] if finding["kind"] == kind]


def test_json_has_the_documented_fields(story):
    assert story.report["schema"] == 1
    verdicts = {pr["number"]: pr["verdict"] for pr in story.report["prs"]}
    assert verdicts == {2: "blocked", 3: "blocked", 4: "pass", 5: "pass"}
    (found,) = story.report["campaigns"]
    assert (found["prs"], sorted(found["order"]), found["name"]) == ([1, 2, 3, 4], [2, 3, 4], "DECODE-200")
    assert all(f["id"] and f["rule"] and f["severity"] and f["message"] and f["remedy"] for f in found["findings"])
    assert "Reviewed 4 of 4" in story.done.stderr


def test_the_base_that_never_landed_is_the_root_blocker(story):
    (found,) = story.report["campaigns"]
    assert found["blockers"] == [{"pr": 1, "reason": "was closed without landing", "holds": [2, 3]}]
    assert (
        "#1 was closed without landing, and holds up #2 and #3" in of_kind(found, "dependency-not-landed")[0]["message"]
    )


def test_the_second_copy_is_named(story):
    (copy,) = of_kind(story.report["campaigns"][0], "duplicate-commit")
    assert (copy["commit"], copy["duplicate_of"]) == (story.repo.git("rev-parse", "branch-3^"), story.prs[0].head)


def test_the_guard_goes_first(story):
    (found,) = story.report["campaigns"]
    assert found["order"].index(4) < found["order"].index(3)
    assert found["ready"] == [4]
    assert of_kind(found, "land-first")[0]["remedy"] == "Land #4 before or with #3."


def test_text_says_all_three_things(story):
    text = story.run().stdout
    assert "Root blocker: #1 was closed without landing, and holds up #2 and #3." in text
    assert "#4 adds a bounds guard to `gemv`, which #3 changes" in text
    assert f"{story.prs[0].head[:10]}  in #1" in text


def test_a_missing_option_is_one_line(story):
    done = kernelgate("audit", "--repo", story.repo.path, "--base", "main")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "--prs is missing" in done.stderr
