import subprocess

import pytest

from rules.diff import Hunk, changed_files, hunks
from rules.errors import InputError
from rules.git import Repository
from tests.support.repos import Repo


def hunks_by_path(folder, base, head):
    git = Repository(folder)
    return {file.paths: found for file, found in hunks(git, base, head, changed_files(git, base, head)).items()}


@pytest.mark.parametrize("name", ["é.cu", 'a "b".cu', "a b/c.cu", ":(top)x.cu", "*.cu", "tab\there.cu", "-x.cu"])
def test_any_path_has_its_hunks(repo, name):
    base = repo.commit({name: "a\nb\nc\n"})
    assert hunks_by_path(repo.path, base, repo.commit({name: "a\nc\n"})) == {(name,): [Hunk(range(2, 3), range(2, 2))]}


@pytest.mark.parametrize("line", [b"\0", b"\x0c", b"x\ry", b"\xe9", b"-- a/x", b"diff --git a b", b"@@ -1 +1 @@"])
def test_no_content_or_attribute_hides_a_hunk(repo, line):
    base = repo.commit({".gitattributes": "* -diff\n", "a.cu": b"a\n" + line + b"\nb\nc\n"})
    head = repo.commit({"a.cu": b"a\nb\nd"})
    assert hunks_by_path(repo.path, base, head) == {
        ("a.cu",): [Hunk(range(2, 3), range(2, 2)), Hunk(range(4, 5), range(3, 4))]
    }


def test_a_renamed_file_is_followed_from_any_subfolder(repo):
    body = "".join(f"line {n}\n" for n in range(20))
    base = repo.commit({"old/a.cu": body, "docs/x": ""})
    head = repo.commit({"old/a.cu": None, "new/a.cu": body + "more\n"})
    expected = {("old/a.cu", "new/a.cu"): [Hunk(range(21, 21), range(21, 22))]}
    assert hunks_by_path(repo.path / "docs", base, head) == expected


def test_a_shallow_clone_says_how_to_deepen_it(repo, tmp_path):
    repo.commit({"a": "0"})
    repo.branch("topic")
    repo.commit({"b": "1"})
    repo.checkout("main")
    repo.commit({"c": "1"})
    clone = ["git", "clone", "-q", "--depth=1", "--no-single-branch", repo.path.as_uri(), tmp_path / "shallow"]
    subprocess.run(clone, check=True)
    with pytest.raises(InputError, match="git fetch --unshallow"):
        Repository(tmp_path / "shallow").merge_base("origin/main", "origin/topic")


def test_what_is_written_in_scratch_stays_out_of_the_repository(repo):
    head = repo.commit({"a": "0"})
    git = Repository(repo.path)
    with git.scratch() as scratch:
        blob = scratch.text("hash-object", "-w", "--stdin", stdin=b"new")
        assert scratch.read(head, "a") == b"0"
    with pytest.raises(InputError, match="missing"):
        git.blobs([blob])


def test_a_name_is_resolved_again_once_it_has_moved(repo):
    first, opened = repo.commit({"a": "1"}), Repository(repo.path)
    assert opened.resolve("main") == opened.resolve(first) == first
    second = repo.commit({"a": "2"})
    assert opened.resolve("main") == second != first


def test_a_persons_git_settings_change_no_answer(repo):
    head = repo.commit({"a.py": "TILE = 1\n"}, "20 µs → 10 µs")
    repo.git("config", "color.ui", "always")
    repo.git("config", "i18n.logOutputEncoding", "UTF-16")
    git = Repository(repo.path)
    assert git.grep(head, "-wF", "TILE") == ["a.py"]
    assert git.text("rev-list", "--no-commit-header", "--format=%s", head) == "20 µs → 10 µs"


@pytest.mark.parametrize(("own", "usual"), [("sha256", "sha1"), ("sha1", "sha256")])
def test_a_scratch_repository_reads_commits_whatever_hash_is_the_default(tmp_path, monkeypatch, own, usual):
    monkeypatch.setenv("GIT_DEFAULT_HASH", own)
    head = (repo := Repo(tmp_path)).commit({"a": "1"})
    monkeypatch.setenv("GIT_DEFAULT_HASH", usual)
    with Repository(repo.path).scratch() as scratch:
        assert scratch.read(head, "a") == b"1"


def test_a_search_that_fails_is_not_taken_for_one_that_found_nothing(repo):
    head = repo.commit({"a.py": "TILE = 1\n"})
    assert Repository(repo.path).grep(head, "-wF", "BLOCK") == []
    repo.git("config", "grep.threads", "-1")
    with pytest.raises(InputError, match="number of threads"):
        Repository(repo.path).grep(head, "-wF", "TILE")
