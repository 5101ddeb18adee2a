"""Input that would otherwise leave a user stuck."""

import json

import pytest

from tests.support.kernels import POLICY
from tests.support.tools import kernelgate

BROKEN, SOUND = {POLICY: "ignores: [vendor]\n"}, {POLICY: "ignore: [vendor]\n"}


@pytest.mark.parametrize(
    ("before", "change", "status"),
    [
        (BROKEN, SOUND, 0),
        (BROKEN, {POLICY: None}, 0),
        ({".github/kernelgate.yaml": "mode: enforce\n"}, {".github/kernelgate.yaml": None, **SOUND}, 0),
        (BROKEN, {POLICY: "ignored: [vendor]\n"}, 2),
        (BROKEN, {**SOUND, "a.py": "A = 1\n"}, 2),
    ],
    ids=["fixed", "removed", "renamed", "still broken", "with other work"],
)
def test_only_the_repair_of_a_broken_policy_is_reviewed(repo, before, change, status):
    base, head = repo.commit(before), repo.commit(change)
    done = kernelgate("review", "--repo", repo.path, "--base", base, "--head", head, "--format", "json")
    assert done.returncode == status
    assert "unknown key `ignores`" in done.stderr if status else json.loads(done.stdout)["verdict"] == "pass"


def test_an_endless_description_is_refused_without_being_read(repo):
    head = repo.commit(SOUND)
    done = kernelgate("review", "--repo", repo.path, "--base", head, "--head", head, "--body", "/dev/zero")
    assert done.returncode == 2 and "larger than 2 MiB" in done.stderr


def test_a_change_that_breaks_the_policy_is_blocked(repo):
    base, head = repo.commit(SOUND), repo.commit(BROKEN)
    done = kernelgate("review", "--repo", repo.path, "--base", base, "--head", head, "--format", "json")
    blocking = [found["kind"] for found in json.loads(done.stdout)["findings"] if found["severity"] == "blocking"]
    assert (done.returncode, blocking) == (1, ["policy-broken"])
