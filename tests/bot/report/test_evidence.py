import math
import re
import shlex
from dataclasses import replace
from html.parser import HTMLParser
from itertools import pairwise

import pytest

from bot.gate.outcome import Covered, Judgement, Outcome, Waiver
from bot.report.evidence import render
from bot.report.evidence.plots import RatioAxis
from rules.claims.claim import Claim
from rules.finding import Finding
from runners.benchmark import Benchmark
from runners.card import Card
from runners.job import Arm, Comparison, Trial
from runners.measurement import Accuracy, Interval, Measurement, Memory, PassedOver, Problem, Row, TrialRun

CARD = Card("NVIDIA H100 80GB HBM3", "sm_90")
HOSTILE = "</pre></title><script>alert(1)</script><img src=x> \"'`<b>` \u202e\udcff"


def row(size, ratio, name=None):
    speed = Interval(ratio, ratio / 1.02, ratio * 1.02)
    old = size * 1e-8
    samples = [tuple(time * noise for noise in (0.99, 1, 1.004, 1.012)) for time in (old, old / ratio)]
    return Row(name or f"n={size}", {"n": size}, old, old / ratio, "s", speed, speed, False, *samples, method="graph")


def outcome(text="softmax"):
    rows = (row(1024, 1.3), row(4096, 1.1), row(9000, 0.9, text))
    geomean = Interval(1.088, 1.07, 1.1)
    task = Comparison(text, Benchmark(paths=("k/**",), case="case.py"))
    problems = (Problem("crash", "new", text, log=text), Problem("disturbed", None, text))
    timed = Measurement(task, CARD, rows, geomean, (Accuracy({text: 1}, None, 1e-3),), "no", environment={text: text})
    timed = replace(timed, variations=(text,), passed_over=(PassedOver(text, "missing-package", text, ()),))
    tried = Measurement(Trial(text, "test", text), CARD, old_run=TrialRun("failed", text, (text,)), problems=problems)
    overall = Claim("C-1", "speed", text, 1.5, status="refuted")
    one_shape = Claim("C-2", "speed", text, 1.25, status="reproduced", shape="n=1024")
    return Outcome(
        *("blocked", text, False, False, "a" * 40, "b" * 40, text),
        findings=(
            Finding("G-1", "guards", "refusal", "blocking", text, text, text, 3, evidence=(text,), paste=(text,)),
            Finding("G-2", "guards", "barrier", "warning", text, text),
        ),
        claims=(
            Judgement(overall, text, geomean, 1.383, CARD.name, text),
            Judgement(one_shape, text, rows[0].joint, 1.195, CARD.name, text),
        ),
        measurements=(timed, tried),
        unmeasured=(),
        waivers=(Waiver("G-2", text, text, "b" * 40),),
        coverage=(Covered(text, text, True, False, text, True),),
    )


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def positions(self, kind, attribute="x1"):
        found = [attributes for _, attributes in self.elements if attributes.get("class") == kind]
        return [float(a[attribute][:-1]) for a in found if a[attribute].endswith("%") and a[attribute] != "50%"]


def test_the_page_shows_figures_samples_and_the_environment():
    text = Page(render(outcome())).text
    for expected in ("10.24 µs → 7.877 µs", "1.30x", "1.27–1.33", "Geomean", "base: 10.14 µs", "1.01376e-05"):
        assert expected in text
    assert "Waived by softmax" in text


def test_rows_lie_on_the_right_side_of_one_and_of_the_claims():
    page = Page(render(outcome()))
    fast, middling, slow, geomean = page.positions("point", "cx")
    (unity,) = set(page.positions("unity"))
    of_one_shape, overall = sorted(set(page.positions("claimed")))
    assert slow < unity < geomean < middling < of_one_shape < fast < overall
    assert [page.positions("claimed").count(x) for x in (of_one_shape, overall)] == [1, 4]


def test_a_claim_stated_by_its_sizes_alone_is_named_and_drawn_on_its_own_row():
    shown = outcome()
    stated = replace(shown.claims[1], claim=Claim("C-3", "speed", "", 1.25, dims={"n": 1024}))
    page = Page(render(replace(shown, claims=(stated,))))
    assert "1.25x for n=1024" in page.text
    assert "“”" not in page.text
    assert len(page.positions("claimed")) == 1


def test_long_lists_fold_without_hiding_what_holds_the_verdict():
    shown = outcome()
    fine = [Judgement(Claim(f"C-{n}", "speed", "fine", status="reproduced")) for n in range(9)]
    claims = (*fine, Judgement(Claim("C-open", "speed", "open", status="inconclusive")))
    slow = [Finding(f"R-{n}", "rebench", "regression", "blocking", "slow", "fix") for n in range(9)]
    html = render(replace(shown, claims=claims, findings=(*slow, *shown.findings)))
    assert html.index("C-open") < html.index("5 more") < html.index("C-8")
    assert html.index("R-0") < html.index("8 more like it") < html.index("R-1")
    assert html.index("</details>", html.index("R-8")) < html.index("G-1")


def test_a_claim_is_drawn_only_on_the_comparison_that_judged_it():
    shown = outcome()
    timed = shown.measurements[0]
    knob = replace(timed, task=replace(timed.task, old=Arm("head"), new=Arm("head", env={"FAST": "1"})))
    elsewhere = replace(timed, card=Card("NVIDIA A100", "sm_80"))
    assert Page(render(replace(shown, measurements=(knob, elsewhere)))).positions("claimed") == []


def test_text_from_the_pull_request_stays_text():
    html = render(outcome(HOSTILE))
    tame, hostile = ([tag for tag, _ in Page(page).elements if tag != "code"] for page in (render(outcome()), html))
    assert hostile == tame
    assert "<script>alert(1)</script>" in Page(html).text
    assert "\u202e".encode() not in html.encode()


def test_the_page_needs_nothing_from_elsewhere():
    html = render(outcome())
    assert not re.search(r"<script|\bsrc=|url\(|@import|https?:", html)
    assert "default-src 'none'" in html


def test_the_command_repeats_the_run():
    command = re.search(r"kernelgate rebench(?:.*\\\n)*.*", Page(render(outcome("my bench; ls"))).text)[0]
    assert shlex.split(command.replace("\\\n", "")) == [
        *("kernelgate", "rebench", "--base", "a" * 40, "--head", "b" * 40),
        *("--body", "description.md", "--benchmark", "my bench; ls"),
    ]


def test_a_review_without_measurements_has_a_page_too():
    assert "Nothing has been measured." in render(replace(outcome(), measurements=(), claims=(), findings=()))


@pytest.mark.parametrize("ratios", [[1.0], [1.001], [0.5, 1.4], [30], [1e-9, 1e9], [0.0]])
def test_the_axis_holds_any_ratios_with_room_for_its_labels(ratios):
    axis = RatioAxis.around(ratios, [0, math.inf])
    assert all(0 < axis.at(ratio) < 100 for ratio in [1, *ratios])
    ticks = [axis.at(tick) for tick in axis.ticks()]
    assert axis.at(1) in ticks
    assert all(right - left >= 12 for left, right in pairwise(ticks))


def test_the_page_shows_coverage_both_clocks_memory_and_what_was_tried():
    shown = outcome()
    costly = replace(row(1024, 1.3), host=Interval(0.5, 0.48, 0.52), host_times=(2e-5, 4e-5))
    costly = replace(costly, memory=Memory(2 << 20, 3 << 20))
    timed = replace(shown.measurements[0], rows=(costly,), variations=("padded rows",))
    wrong = Finding("R-1", "rebench", "wrong-result", "blocking", "NaN.", "Fix.", paste=("import ops", "ops.f(0)"))
    coverage = (Covered("ops.py", "scale", True, False, "it gave nothing to compare", True),)
    text = " ".join(
        Page(render(replace(shown, measurements=(timed,), findings=(wrong,), coverage=coverage))).text.split()
    )
    for expected in (
        "scaleops.py · kernel yes no it gave nothing to compare",
        "20 µs → 40 µs0.50x (0.48–0.52)2.0 → 3.0 MiB",
        "Reproducer, in Pythonimport ops ops.f(0)",
        "padded rows",
        "missing package: softmax",
    ):
        assert expected in text


def test_what_blocks_comes_before_the_claims_and_like_claims_share_their_reason():
    reason = "No runner has a GPU."
    claims = [Claim(f"C-{n}", "speed", "", 2, shape=f"n={n}", status="unverifiable") for n in range(9)]
    text = Page(render(replace(outcome(), claims=tuple(Judgement(claim, reason) for claim in claims)))).text
    assert text.index("G-1") < text.index("C-0") < text.index("C-8") < text.index("G-2")
    assert text.count(reason) == 1
