"""A real stack, whose order is not that of its numbers."""

import os
from pathlib import Path

import pytest

from benchmarks.clones import clones_in
from bot.audit import audit, local
from bot.audit.cache import Cache
from bot.gate.policy import Policy
from rules.git import Repository
from tests.support.stacks import pull

STACK = (3148, 3149, 3167, 3150, 3151, 3152)


@pytest.mark.parametrize("listed", [True, False], ids=["from-the-lists", "from-the-commits-alone"])
def test_helion_s_stack_is_read_in_order_with_no_duplicate(tmp_path, listed):
    folder = os.environ.get("KERNELGATE_TEST_CLONES")
    if not (clone := folder and clones_in(Path(folder)).get("pytorch/helion")):
        pytest.skip("needs KERNELGATE_TEST_CLONES, a folder with a clone named pytorch+helion")
    repo = Repository(clone)

    def body(own):
        return "Stacked PRs:\n" + "".join(f" * {'__->__' * (number == own)}#{number}\n" for number in STACK[::-1])

    prs = [pull(number, repo.resolve(f"refs/pull/{number}/head"), body(number) * listed) for number in STACK]
    snapshot = local.read_snapshot(repo, "main", prs, Policy(ignore=("**",)))
    found = audit.run(snapshot, Cache(tmp_path), lambda line: None, since=snapshot.branch.commit)
    assert ([campaign.order for campaign in found.campaigns], found.duplicates) == ([STACK], ())
    kinds = {finding.kind for pr in found.prs for finding in pr.findings}
    assert kinds == {"dependency-open" if listed else "dependency-undeclared"}
