import codecs
import json

import pytest

from demo.repository import build
from tests.support.tools import kernelgate

POLICY = ".github/kernelgate.yml"
CHECKED = "def tile(n):\n    if n % 8:\n        raise ValueError('ragged')\n    return n // 8\n"
UNCHECKED = "def tile(n):\n    return n // 8\n"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    build(folder, with_cuda=False)
    return folder


def review(folder, *args, base="main", head="HEAD", stdin=None):
    return kernelgate("review", "--repo", folder, "--base", base, "--head", head, *args, stdin=stdin)


def report(folder, *args, **refs):
    return json.loads(review(folder, "--format", "json", *args, **refs).stdout)


def test_a_careless_change_is_blocked_and_the_repository_left_alone(sample):
    def snapshot():
        return {path: path.read_bytes() for path in sample.rglob("*") if path.is_file()}

    before = snapshot()
    done = review(sample, head="careless")
    assert (done.returncode, done.stderr) == (1, "")
    assert "1 on the base, 0 here" in " ".join(done.stdout.split())
    assert "\x1b" not in done.stdout
    assert snapshot() == before


def test_json_has_the_documented_fields(sample):
    found = report(sample, "--body", "-", head="careless", stdin="Tune\n\n1.5x faster on H100.")
    assert (found["schema"], found["verdict"], found["measurements"]) == (1, "blocked", [])
    by_kind = {finding["kind"]: finding for finding in found["findings"] if finding["severity"] == "blocking"}
    assert set(by_kind) == {"launch-check", "refusal", "duplicate-commit"}
    assert all(finding["id"] and finding["message"] and finding["remedy"] for finding in by_kind.values())
    assert [(by_kind[kind]["path"], by_kind[kind]["line"]) for kind in ("refusal", "launch-check")] == [
        ("kernels/normalize.cu", 20),
        ("kernels/normalize.cu", 22),
    ]
    assert len(by_kind["duplicate-commit"]["commit"]) == len(by_kind["duplicate-commit"]["duplicate_of"]) == 40
    (claim,) = found["claims"]
    assert [claim[key] for key in ("kind", "ratio", "hardware", "status")] == ["speed", 1.5, ["H100"], "not-run"]


def test_ids_stay_as_released_since_stored_waivers_name_them(sample):
    found = report(sample, "--body", "-", head="careless", stdin="Tune\n\n1.5x faster on H100.")
    ids = [item["id"] for item in (*found["findings"], *found["claims"])]
    assert ids == ["G-a9280bf8", "G-edbde856", "S-03dd2bb0", "C-798cbadf"]


def test_pending_fails_only_when_strict(sample):
    runs = [
        review(sample, "--body", "-", *strict, head="corrected", stdin="2x faster") for strict in ([], ["--strict"])
    ]
    assert [done.returncode for done in runs] == [0, 1]


def test_the_policy_comes_from_the_base_unless_one_is_given(repo, tmp_path):
    repo.commit({"tile.py": CHECKED})
    repo.branch("topic")
    repo.commit({"tile.py": UNCHECKED, POLICY: "ignore: [tile.py]"})
    assert [finding["kind"] for finding in report(repo.path)["findings"]] == ["refusal", "policy-edited"]
    assert report(repo.path, "--config", repo.path / POLICY)["verdict"] == "pass"


def test_moving_a_file_into_an_ignored_folder_hides_nothing(repo):
    rest = "".join(f"SIZE_{n} = {n}\n" for n in range(30))
    repo.commit({"tile.py": CHECKED + rest, POLICY: "ignore: [vendor/**]"})
    repo.branch("topic")
    repo.commit({"tile.py": None, "vendor/tile.py": UNCHECKED + rest})
    assert report(repo.path)["verdict"] == "blocked"


def test_without_a_body_the_commit_messages_are_the_description(repo):
    repo.commit({"a": "1"})
    repo.branch("topic")
    repo.commit({"a": "2"}, "Tune the tile\n\n1.4x faster.")
    assert [claim["ratio"] for claim in report(repo.path)["claims"]] == [1.4]


def test_a_description_that_cannot_be_read_is_never_a_pass(repo):
    repo.commit({"a": "1"})
    found = report(repo.path, "--body", "-", stdin="Tune\n\n```kernelgate\n[broken\n```\n")
    assert (found["verdict"], found["neutral"], found["findings"][0]["kind"]) == ("pending", False, "not-analysed")


def test_a_child_is_held_by_its_blocked_parent_but_not_blamed_for_it(repo, tmp_path):
    repo.commit({"tile.py": CHECKED})
    repo.branch("parent")
    heads = {"parent": repo.commit({"tile.py": UNCHECKED}), "child": repo.commit({"notes.txt": "words"})}
    prs = [
        {"number": n, "title": name, "body": body, "state": "OPEN", "baseRefName": "main"}
        | {"headRefName": name, "headRefOid": heads[name]}
        for n, name, body in ((1, "parent", ""), (2, "child", "Depends on #1"))
    ]
    (tmp_path / "prs.json").write_text(json.dumps(prs))
    found = report(repo.path, "--prs", tmp_path / "prs.json", head=heads["child"])
    assert [finding["kind"] for finding in found["findings"] if finding["severity"] == "blocking"] == ["blocked-parent"]


def test_a_check_that_the_branch_had_added_is_missed_after_a_force_push(repo):
    repo.commit({"tile.py": UNCHECKED})
    repo.branch("topic")
    previous = repo.commit({"tile.py": CHECKED})
    repo.branch("topic", "main")
    repo.commit({"notes.txt": "words"})
    assert report(repo.path)["findings"] == []
    (finding,) = report(repo.path, "--previous", previous)["findings"]
    assert (finding["kind"], finding["severity"], finding["path"]) == ("check-lost-in-rebase", "warning", "tile.py")


def test_a_shallow_clone_without_the_merge_base_says_how_to_deepen_it(sample, repo):
    repo.git("fetch", "--depth", "1", f"file://{sample}", "main:base", "careless:topic")
    done = review(repo.path, base="base", head="topic")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "git fetch --unshallow" in done.stderr


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--head", "nowhere"], "'nowhere' is not a commit"),
        (["--head=--all"], "'--all' is not a commit"),
        (["--repo", "/no/such/folder"], "is not a folder"),
        (["--body", "missing.md"], "cannot read the description missing.md"),
        (["--config", "LICENSE"], "LICENSE, line"),
        (["--prs", "LICENSE"], "LICENSE"),
        (["--format", "pdf"], "--format"),
        (["--previous", "gone"], "'gone' is not a commit"),
        (["topic"], "give either that, or --base and --head"),
    ],
)
def test_bad_input_exits_2_with_one_line(sample, args, cause):
    done = review(sample, *args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_claims_reads_a_file_as_windows_saves_it(tmp_path):
    text = "Tune\n\nFrom 30 µs to 20 µs on H100, and\nbit-identical.\n"
    (tmp_path / "body.md").write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    clean = json.loads(kernelgate("claims", "-", "--format", "json", stdin=text).stdout)
    assert json.loads(kernelgate("claims", tmp_path / "body.md", "--format", "json").stdout) == clean
    assert (list(clean), [claim["ratio"] for claim in clean["claims"]]) == (["schema", "claims"], [1.5, None])
