"""Drift with no benchmark in the policy."""

import pytest

from bot.audit.budget import Runners
from rules.git import Repository
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from tests.support import kernels
from tests.support.campaign import audited
from tests.support.python import without_pytest
from tests.support.recording import FAST, PLAIN_PROJECT, SLOW
from tests.support.stacks import pull

KERNEL, OTHER = "src/ops/softmax.py", "src/ops/other.py"
POLICY = "campaigns: {fields: [Row]}\nrecording: {rows: 1, processes: 2}\n"


def history(repo, *edits, policy=POLICY):
    """A campaign of two makes softmax faster, and then come the `edits`."""
    repo.commit(PLAIN_PROJECT | {kernels.POLICY: policy, OTHER: "def other(x):\n    return x\n"})
    campaign = [({KERNEL: FAST}, "Row: A\n\nThis makes it 3x faster."), ({"notes.md": "Faster."}, "Row: A")]
    return [
        pull(number, repo.commit(files, f"Change {number} (#{number})"), body, state="merged")
        for number, (files, body) in enumerate([*campaign, *((edit, "") for edit in edits)], 1)
    ]


def local(repo):
    pool = Pool({"local": RunnerSettings(python=without_pytest())}, attended=True)
    return Runners.of(pool, Repository(repo.path), 10, lambda line: None)


def test_recorded_calls_trace_a_campaigns_lost_gain_to_its_commit(repo):
    unrelated = {OTHER: "def other(x):\n    return +x\n"}
    prs = history(repo, unrelated, {KERNEL: SLOW}, {"notes.md": "Tidier."})
    lines = []
    audit = audited(repo, prs, lines.append, runners=local(repo), since=prs[-1].head)
    (drift,) = audit.drift
    assert (drift.benchmark, drift.campaign, drift.claimed) == ("recorded-calls", "A", 3)
    assert (drift.loss.commit, drift.loss.pr) == (prs[3].head, 4) and drift.loss.speed.ratio == pytest.approx(0.1)
    # A commit that leaves the call's code alone takes no run.
    assert sum(line.startswith("Measuring") for line in lines) <= 3


def test_recorded_calls_give_the_gain_of_the_branch_and_of_a_campaign_in_one_run(repo):
    prs, lines = history(repo), []
    audit = audited(repo, prs, lines.append, runners=local(repo))
    assert [(d.campaign, round(d.delivered.ratio, 3), d.loss, d.problem) for d in audit.drift] == [
        (None, 10, None, ""),
        ("A", 10, None, ""),
    ]
    assert sum(line.startswith("Measuring") for line in lines) == 1


@pytest.mark.parametrize(("policy", "watched"), [(POLICY, 2), ("recording: {enabled: false}", 0)])
def test_a_policy_can_keep_recorded_calls_out_of_the_audit(repo, policy, watched):
    audit = audited(repo, history(repo, policy=policy), runners=Runners(None, (), minutes=0))
    assert [drift.out_of_budget for drift in audit.drift] == [True] * watched
