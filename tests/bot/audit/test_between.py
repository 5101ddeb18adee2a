"""What lies between pull requests."""

import os
import random
from dataclasses import replace
from datetime import timedelta

import pytest

from bot.audit import local, workers
from bot.audit.ordering import Ordering
from bot.audit.result import Duplicate, OrderLink, PullConflict
from bot.gate.policy import Policy
from rules.git import Repository
from tests.support import kernels
from tests.support.campaign import GEMV, GUARDED, START, WIDER, audited, branch, die, process_id, provider
from tests.support.stacks import function, lines, pull

POLICY = ".github/kernelgate.yml"


def work(name):
    return {f"{name}.cu": function(name)}


def test_a_stack_lands_from_its_foot_and_a_blocked_one_holds_up_the_rest(repo):
    repo.commit({kernels.KERNEL: kernels.CHECKED})
    prs = [
        branch(repo, 8, work("a")),
        branch(repo, 9, kernels.LOSES_CHECK, start="branch-8", base_ref="branch-8"),
        branch(repo, 3, work("b"), start="branch-9", base_ref="branch-9"),
        branch(repo, 5, work("c"), body="Depends on #3"),
    ]
    audit = audited(repo, prs)
    (campaign,) = audit.campaigns
    assert (campaign.order, campaign.ready, audit.duplicates) == ((8, 9, 3, 5), (8,), ())
    assert [(each.pr, each.holds) for each in campaign.blockers] == [(9, (3, 5))]
    turns = {pr.number: (pr.verdict, pr.waiting.pr or pr.waiting.on) for pr in audit.prs}
    assert turns == {8: ("pass", "maintainer"), 9: ("blocked", "author"), 3: ("blocked", 9), 5: ("pass", 3)}


def test_campaigns_by_label_title_and_field(repo):
    repo.commit({POLICY: "campaigns: {labels: ['epic:*'], titles: ['^perf\\((.+)\\)'], fields: [Row]}"})
    head = branch(repo, 1, work("a")).head
    marks = [{"labels": ("epic:fp8",)}] * 2 + [{"title": "perf(TG200): tile"}, {"body": "**Row:** tg200\r\n"}]
    marks += [{"body": "Row: n/a"}] * 2
    prs = [replace(branch(repo, n, work(f"k{n}")), **mark) for n, mark in enumerate(marks, 2)]
    found = audited(repo, [*prs, pull(1, head, state="closed", labels=("epic:fp8",))]).campaigns
    assert {campaign.name: campaign.prs for campaign in found} == {"epic:fp8": (2, 3), "TG200": (4, 5)}


def test_copies_between_open_pull_requests_and_of_landed_work(repo):
    repo.commit(START)
    prs = [branch(repo, 1, work("a")), branch(repo, 2, work("a"), work("b")), branch(repo, 3, work("c"), work("d"))]
    landed = repo.commit(work("c"), "Add c (#7)")
    audit = audited(repo, [*prs, pull(7, "7" * 40, state="merged")])
    first, second = repo.git("rev-parse", "branch-2^", "branch-3^").split()
    assert audit.duplicates == (Duplicate(2, first, prs[0].head, False, 1), Duplicate(3, second, landed, True, 7))
    assert (1, 2) in [campaign.order for campaign in audit.campaigns]


def test_a_copy_is_its_holder_s_fault_and_a_note_on_those_built_on_it(repo):
    repo.commit(START)
    prs = [branch(repo, 1, work("a"), work("b")), branch(repo, 2, work("c"), start="branch-1", base_ref="branch-1")]
    repo.commit(work("a"))
    audit = audited(repo, prs)
    assert [(each.pr, each.also_in) for each in audit.duplicates] == [(1, (2,))]
    assert [f.severity for pr in audit.prs for f in pr.findings if f.kind == "duplicate-commit"] == ["blocking", "note"]


@pytest.mark.parametrize(("functions", "needs"), [(1, 1), (8, 0)], ids=["a-fix", "a-feature"])
def test_only_a_fix_s_refusal_goes_first(repo, functions, needs):
    def version(check="", size=8, edited=0):
        rest = "".join(f"def part{n}(x):\n    return step(x, {int(n < edited)})\n" for n in range(8))
        return {"k.py": f"def tile(n):\n{check}    rows = split(n)\n    pad(rows)\n    return rows // {size}\n{rest}"}

    repo.commit(version())
    guarding = version("    if n % 8:\n        raise ValueError('ragged')\n", edited=functions)
    audit = audited(repo, [branch(repo, 1, version(size=16)), branch(repo, 2, guarding)])
    assert [campaign.order for campaign in audit.campaigns] == [(2, 1)] * needs


def test_a_second_copy_of_a_lost_base_is_a_warning_where_it_does_not_depend_on_it(repo):
    repo.commit(START)
    base = branch(repo, 1, provider("first"), state="closed")
    audit = audited(repo, [base, branch(repo, 2, provider("second")), branch(repo, 3, WIDER, body="Depends on #1")])
    (copy,) = (finding for finding in audit.campaigns[0].findings if finding.kind == "duplicate-commit")
    assert (copy.severity, copy.duplicate_of, audit.prs[0].verdict) == ("warning", base.head, "pass")
    assert audit.campaigns[0].prs == (1, 2, 3)


def test_only_those_that_would_really_conflict_are_paired(repo):
    def edited(*words):
        return {"k.cu": lines("k", 30).replace(*words)}

    repo.commit(edited("", ""))
    edits = [("k_step(k_4)", "one()"), ("k_step(k_4)", "other()"), ("k_step(k_20)", "far()")]
    prs = [branch(repo, number, edited(*words)) for number, words in enumerate(edits, 1)]
    repo.commit({"k.cu": lines("top", 9) + lines("k", 30)})
    assert audited(repo, prs).conflicts == (PullConflict((1, 2), ("k.cu",)),)


@pytest.mark.parametrize(
    ("other", "traits"),
    [({GEMV: START[GEMV] + function("beside")}, {}), (WIDER, {"draft": True}), (WIDER, {"body": "Depends on #1"})],
    ids=["another-function", "a-draft", "declared-the-other-way"],
)
def test_no_sequencing_need(repo, other, traits):
    repo.commit(START)
    audit = audited(repo, [branch(repo, 1, other), branch(repo, 2, GUARDED, **traits)])
    assert [f for campaign in audit.campaigns for f in campaign.findings if f.kind == "land-first"] == []


def test_a_cycle_is_reported_and_still_ordered(repo):
    repo.commit(START)
    prs = [branch(repo, n, work(f"k{n}"), body=f"Depends on #{3 - n}") for n in (1, 2)]
    (campaign,) = audited(repo, prs).campaigns
    assert (sorted(campaign.order), campaign.ready) == ([1, 2], ())
    assert {finding.kind for finding in campaign.findings} == {"dependency-cycle"}


def test_any_links_give_an_order_that_keeps_those_that_were_taken():
    chance = random.Random(0)
    for _ in range(100):
        ordering, rank = Ordering(), dict.fromkeys(range(12), 0)
        links = (OrderLink("dependency", chance.randrange(12), chance.randrange(12)) for _ in range(25))
        taken = [link for link in links if ordering.add(link)]
        order = ordering.sorted(rank, rank)
        assert sorted(order) == list(rank)
        assert all(order.index(link.first) < order.index(link.then) for link in taken)


def test_one_that_cannot_be_analysed_is_listed_and_stops_no_other(repo):
    repo.commit(START)
    lost, fine = audited(repo, [pull(1, "1" * 40), branch(repo, 2, work("a"))]).prs
    assert (lost.verdict, lost.analysed, lost.ready, fine.verdict) == ("pending", False, False, "pass")
    assert "git fetch origin pull/1/head" in lost.findings[0].message


def test_a_worker_that_dies_is_replaced(repo, monkeypatch):
    monkeypatch.setattr(workers, "_PRS_PER_PROCESS", 1)
    head = repo.commit(START)
    with workers.Workers(local.read_snapshot(Repository(repo.path), "main", [pull(1, head)], Policy())) as pool:
        with pytest.raises(workers.Failed, match="process ended"):
            pool.call(die)
        assert pool.call(process_id) != os.getpid()


def test_the_wait_runs_on_until_the_turn_passes_and_the_cache_follows_the_description(repo):
    repo.commit(START)
    prs = [branch(repo, 1, work("a"))]
    first = audited(repo, prs)
    week_ago = replace(first.prs[0].waiting, since=first.at - timedelta(days=7))
    earlier = replace(first, prs=(replace(first.prs[0], waiting=week_ago),))
    again = audited(repo, prs, previous=earlier)
    assert (again.prs, again.news) == (earlier.prs, ())

    cyclic = [replace(prs[0], body="Depends on #2"), branch(repo, 2, work("b"), body="Depends on #1")]
    later = audited(repo, cyclic, previous=earlier)
    assert (later.prs[0].waiting.on, later.prs[0].waiting.since) == ("author", later.at)
    assert [news.text for news in later.news] == ["#1 went from pass to blocked.", "#2 is new: blocked."]
