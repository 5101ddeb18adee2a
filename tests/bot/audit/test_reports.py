import re
from dataclasses import replace
from datetime import timedelta

import pytest

from bot.audit.report import as_json, markdown, page, today
from bot.audit.result import Bypass, Member, NewItem, OrderLink, Point, SpeedHistory
from rules.errors import InputError
from runners.measurement import Interval
from tests.support import campaign
from tests.support.repos import Repo

HOSTILE = '"] --> x | </td><script>alert(1)</script> @all ``` <!-- kernelgate:audit --> \udcff'


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("reports") / "repo")
    made = campaign.audited(repo, [replace(pr, title=HOSTILE) for pr in campaign.build(repo)])
    points = (Point(made.at - timedelta(days=n), made.base, Interval(1 + n / 9, 0.9, 1.5)) for n in (2, 1, 0))
    history = (SpeedHistory("gemv", None, made.base, "H100", tuple(points)),)
    return replace(made, history=history, previous_at=made.at, news=(NewItem("#4 is now ready.", False),))


def test_markdown_has_the_days_work_first_then_the_news_and_a_graph(audit):
    text = markdown.render(audit)
    assert re.findall(r"^### (\w+ \w+)", text, re.M)[:2] == ["To do", "New since"]
    (graph,) = re.findall(r"```mermaid\n(.*?)\n```", text, re.S)
    assert {"  p1 --> p2", "  p1 --> p3", "  p4 == guard ==> p3"} <= set(graph.splitlines())
    assert len(re.findall(r'^  p\d\["[^"<>`|@]+"\]:::\w+$', graph, re.M)) == 4
    assert not re.search("<script|<!--|@all", text)
    assert markdown.render_notice(audit) == ""


def test_a_large_audit_is_cut_to_fit_an_issue(audit):
    numbers = range(1, 901)
    members = tuple(Member(number, HOSTILE, None, "open") for number in numbers)
    links = tuple(OrderLink("dependency", number, number + 1) for number in numbers[:-1])
    chain = replace(audit.campaigns[0], order=tuple(numbers), members=members, links=links)
    large = replace(audit, prs=tuple(replace(audit.prs[0], number=n) for n in numbers), campaigns=(chain,) * 30)
    text = markdown.render(large, limit=60_000, page_url="https://gate.example/page")
    assert 20_000 < len(text.encode()) <= 60_000
    assert "more, on the full page" in text and "[Full page](https://gate.example/page)" in text


def test_the_page_stands_alone_with_its_graph_and_plot(audit):
    html = page.render(audit)
    assert html.count('<div class="graph">') == 1 and html.count('<circle class="point"') == 3
    assert "<script" not in html and not re.search(r'src=|href="(?!#|data:)', html)
    assert {*re.findall(r'href="#(pr-\d+)"', html)} <= {*re.findall(r'id="(pr-\d+)"', html)}


def test_json_is_read_back_as_it_was(audit):
    assert as_json.read(as_json.render(audit).encode("utf-8-sig"), "last.json") == audit
    with pytest.raises(InputError, match=r"last\.json is not an audit"):
        as_json.read(b"[]", "last.json")


def test_the_days_work_names_who_must_act_gravest_first(audit):
    lost = Bypass("a" * 40, "Tidy", 9, audit.prs[0].findings[:1])
    (table,) = today.actions(replace(audit, branch=replace(audit.branch, bypasses=(lost,))))
    assert [row.cells[:2] for row in table.rows] == [
        ("maintainer", "Restore or accept what `aaaaaaaaaa` (#9) lost"),
        ("maintainer", "Land the work of #1, or have it replaced"),
        ("maintainer", "Land #4 before or with #3"),
        ("maintainer", "Decide on #4"),
        ("maintainer", "Review and land #5"),
        ("authors", "Fix #3"),
    ]


def test_ready_to_land_holds_one_of_two_twins_and_says_what_was_not_measured(repo):
    repo.commit(campaign.START)
    first = campaign.branch(repo, 1, campaign.WIDER, body="This makes it 2x faster on B200.")
    made = campaign.audited(repo, [first, replace(first, number=2, head_ref="copy")])
    assert [(pr.ready, pr.unchecked) for pr in made.prs] == [(True, "1 claim"), (False, "1 claim")]
    text = markdown.render(made)
    assert "1 ready to land (1 of them not measured)" in text and "Close #2 or #1" in text
