"""What has reached the branch: lost checks, unverified claims, and drift."""

import json
from dataclasses import replace
from datetime import timedelta

from bot.audit.budget import Runners
from bot.audit.records import Gated, Known, Records
from bot.audit.result import Granted
from rules.git import Repository
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from tests.support import kernels
from tests.support.campaign import as_listed, audited
from tests.support.stacks import pull
from tests.support.tools import kernelgate

# It prints a time, so that the figures do not depend on the machine's load.
POLICY = """\
campaigns: {fields: [Row]}
benchmarks:
  cost:
    paths: [cost.txt]
    command: cat cost.txt
    format: pattern
    pattern: 'cost: (?P<value>\\d+)'
    unit: ms
    deterministic: true
    device: cpu
"""


def merged(repo, number, files, body=""):
    return pull(number, repo.commit(files, f"Change {number} (#{number})"), body, state="merged")


def test_checks_lost_outside_the_gate_and_claims_that_merged_unverified(repo):
    repo.commit(dict.fromkeys(("pushed.cu", "restored.cu", "gated.cu"), kernels.CHECKED))
    pushed = repo.commit({"pushed.cu": kernels.UNCHECKED})
    repo.commit({"restored.cu": kernels.UNCHECKED})
    repo.commit({"restored.cu": kernels.CHECKED})
    prs = [merged(repo, 1, {"gated.cu": kernels.UNCHECKED}), merged(repo, 2, {"notes.md": "x"}, kernels.CLAIM)]
    records = Records(lambda pr: Known(), lambda pr: Gated("pass", ()) if pr.number == 1 else None, ())
    audit = audited(repo, prs, records=records)
    assert [(at.commit, at.findings[0].kind) for at in audit.branch.bypasses] == [(pushed, "launch-check")]
    assert [(claim.pr, claim.status) for claim in audit.branch.unverified] == [(2, "unverifiable")]

    later = audited(repo, prs, records=records, previous=audit)
    assert (later.branch.commits, later.branch.bypasses, later.news) == (0, (), ())


def planted(repo):
    """A campaign of two wins 2x, and a later commit that claims nothing gives most of it back."""
    repo.commit({kernels.POLICY: POLICY, "cost.txt": "cost: 100\n"})
    prs = [
        merged(repo, 1, {"cost.txt": "cost: 80\n"}, "Row: A\n\nThis makes it 1.25x faster."),
        merged(repo, 2, {"cost.txt": "cost: 50\n"}, "Row: A\n\nThis makes it 1.6x faster."),
        merged(repo, 3, {"notes.md": "One."}),
        merged(repo, 4, {"cost.txt": "cost: 80\n"}),
        merged(repo, 5, {"notes.md": "Two."}),
    ]
    return prs, prs[3].head


def test_drift_sets_the_gain_beside_the_claims_and_names_the_commit_that_lost_it(repo, tmp_path):
    prs, culprit = planted(repo)
    (tmp_path / "prs.json").write_text(as_listed(prs))
    command = ("audit", "--repo", repo.path, "--base", "main", "--prs", tmp_path / "prs.json", "--gpu-minutes", 10)
    done = kernelgate(*command, "--format", "json", env={"XDG_CACHE_HOME": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    (drift,) = (each for each in json.loads(done.stdout)["drift"] if each["campaign"] == "A")
    assert (drift["claimed"], round(drift["delivered"]["ratio"], 2)) == (2, 1.25)
    assert (drift["loss"]["commit"], drift["loss"]["pr"], round(drift["loss"]["speed"]["ratio"], 3)) == (
        culprit,
        4,
        0.625,
    )

    again = kernelgate(*command, env={"XDG_CACHE_HOME": str(tmp_path)}, afresh=True)
    assert f"runs at 0.625x (exact) since `{culprit[:10]}` (#4)" in again.stdout
    assert "Measuring" not in again.stderr


def test_a_search_that_the_budget_ends_goes_on_the_next_night(repo):
    prs, culprit = planted(repo)
    real = Runners.of(Pool({"local": RunnerSettings()}, attended=True), Repository(repo.path), 3, lambda line: None)
    jobs = []

    def a_minute_each(job):
        jobs.append(job)
        return [replace(made, task=job.tasks[0], seconds=60) for made in real.run(job)]

    runners = replace(real, run=a_minute_each)
    first = audited(repo, prs, runners=runners)
    assert len(jobs) == 3
    assert "budget ended" in first.drift[-1].loss.note
    second = audited(repo, prs, runners=runners, previous=first)
    assert second.drift[-1].loss.commit == culprit
    assert [news.notable for news in second.news] == [True]


def test_a_waiver_that_was_granted_as_an_audit_began_is_told_once_by_the_next(repo):
    repo.commit(kernels.files())
    audit, told = audited(repo, []), []
    late = Granted(1, "G-1", "A barrier", "maintainer", "One warp.", audit.at - timedelta(milliseconds=1))
    for _ in range(3):
        audit = audited(repo, [], previous=audit, records=Records(lambda pr: Known(), lambda pr: None, [late]))
        told.append(audit.branch.waivers)
    assert told == [(late,), (), ()]
