import random
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from bot.gate.gate import conclude
from bot.gate.outcome import Covered
from bot.report import escape, markdown
from bot.report import text as terminal
from rules.claims.claim import Claim
from rules.claims.read import read
from rules.finding import Finding
from tests.support.gate import POLICY, concluded, reviewed, speed

PIECES = [
    *"`|\\*_[]()<>&!#-+~$@: \n\r\x1b",
    "``",
    "```",
    "1.",
    "<!--",
    "-->",
    "</details>",
    "https://a.b",
    "me",
    "&lt;",
]
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.html = GITHUB.render(text)
        self.feed(self.html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data


def hostile_texts():
    generator = random.Random(1)
    return ["".join(generator.choices(PIECES, k=generator.randint(0, 8))) + "x" for _ in range(1500)]


def test_plain_text_shows_as_written():
    for text in hostile_texts():
        page = Page(escape.plain(text))
        expected = text.replace("\n", " ").replace("\r", " ").replace("\x1b", "\ufffd").strip()
        assert (page.tags, page.text.replace("\u200b", "").strip()) == (["p"], expected), repr(text)


def test_text_stays_in_its_cell_and_its_block():
    for text in hostile_texts():
        cells = [escape.plain(text), escape.code(text, in_table=True), escape.inline(text, in_table=True), "end"]
        source = escape.table("abcd", [cells]) + "\n\n" + escape.block([text]) + "\n\n" + escape.inline(text)
        page = Page(source)
        tags = [tag for tag in page.tags if tag != "code"]
        assert tags == ["table", "thead", "tr", *["th"] * 4, "tbody", "tr", *["td"] * 4, "pre", "p"], repr(text)
        assert "<td>end</td>" in page.html, repr(text)
        assert "<!--" not in source


@pytest.mark.parametrize("text", ["@org/team", "https://example.invalid", "www.example.invalid"])
def test_text_neither_mentions_nor_links(text):
    assert text not in escape.plain(text) + escape.inline(text) + escape.folded(text, "")


def test_the_verdict_and_next_step_come_first(repo):
    outcome = concluded(reviewed(repo, speed(2.0, hardware=("H100",))), 1.2)
    fixed = Finding("G-1", "guards", "refusal", "blocking", "Lost.", "Restore it.", "a.cu", 3)
    report = markdown.render(outcome, resolved=[fixed], evidence_url="https://example.invalid/e")
    assert report.startswith("## kernelgate: ⛔ Blocked\n\n**Clear 1 refuted claim")
    what_ran = "`softmax` on NVIDIA H100 80GB HBM3: 2 rows timed at 1.20x the base's speed, 2 results checked."
    assert report.split("\n\n")[2] == what_ran
    assert "| 2x on H100<br><sub>“a claim” `C-1`</sub> | 1.200x<br><sub>(1.194–1.206)</sub> | **⛔ refuted**" in report
    assert "- ✅ refusal `G-1` `a.cu:3`" in report
    assert "```kernelgate" in report
    assert "[Evidence](https://example.invalid/e)" in report


def test_a_long_report_is_cut_with_its_blocking_findings_kept(repo):
    def many(severity, count):
        return [Finding(f"{severity}-{n}", "guards", f"k{n}", severity, "é" * 400, "Fix it.") for n in range(count)]

    outcome = replace(concluded(reviewed(repo), 1.0), findings=(*many("blocking", 300), *many("warning", 3000)))
    report = markdown.render(outcome)
    assert len(report.encode()) <= markdown.LIMIT
    assert all(f"`blocking-{n}`" in report for n in range(300))
    assert "cut to fit" in report
    assert "`warning-2999`" in markdown.render(outcome, limit=None)


@pytest.mark.parametrize("ratio", [None, 0.5, 2.5, 30])
def test_a_table_of_a_hundred_rows_fits_one_screen(repo, ratio):
    sizes = range(1, 101)
    rows = "".join(f"| {size} | {20 + size} | 10 |\n" for size in sizes)
    claims = read(f"Rework\n\n| rows | before (us) | after (us) |\n|---|---|---|\n{rows}")
    shapes = ", ".join(f"{{rows: {size}}}" for size in sizes)
    policy = POLICY.replace("{rows: 512, cols: 4096}, {rows: 131, cols: 3001}", shapes)
    review = reviewed(repo, *claims, policy=policy)
    outcome = concluded(review, *(ratio + size / 1000 for size in sizes)) if ratio else conclude(review)
    report = markdown.render(outcome)
    assert len(outcome.claims) == 100
    assert len(report) < 6000
    assert "```kernelgate" not in report, "a block with only some claims would drop the others"
    assert sum(map(int, re.findall(r"\| (\d+) claims: ", report))) > 95
    assert terminal.render(outcome).count("Read as") <= 3


def test_claims_that_ended_differently_are_not_folded(repo):
    claims = speed(2.0), speed(1.1, id="C-2"), speed(1.1, id="C-3"), speed(3.0, id="C-4", hardware=("B200",))
    rows = [line for line in markdown.render(concluded(reviewed(repo, *claims), 1.2)).splitlines() if "`C-" in line]
    assert [(row.partition("<")[0], row.split("**")[1]) for row in rows] == [
        ("| 2x", "⛔ refuted"),
        ("| 2 claims: 1.1x", "✅ reproduced"),
        ("| 3x on B200", "unverifiable"),
    ]


def test_the_block_to_paste_reads_back_without_what_was_unread(repo):
    report = markdown.render(conclude(reviewed(repo, speed(2.0), Claim("C-2", "unread", "64 20us 10us"))))
    assert "“64 20us 10us”" in report
    assert [(c.kind, c.ratio) for c in read(report[report.index("```kernelgate") :])] == [("speed", 2.0)]


def test_like_findings_share_their_words_and_keep_their_ids_and_lines(repo):
    def lost(n):
        message = f"A guard in `f{n}` is gone. It kept the access in range."
        return Finding(f"G-{n}", "guards", "bounds-guard", "blocking", message, "Explain:", "a.cu", n, paste=(f"L{n}",))

    outcome = replace(conclude(reviewed(repo)), findings=tuple(map(lost, range(1, 9))))
    for report in (markdown.render(outcome), terminal.render(outcome)):
        assert report.count("It kept the access in range.") == report.count("Explain:") == 1
        assert all(f"G-{n}" in report and f"a.cu:{n}" in report and f"L{n}" in report for n in range(1, 9))


def test_a_static_pass_says_first_that_nothing_was_run(repo):
    outcome = conclude(reviewed(repo, edit={"README.md": "Hello\n"}))
    assert markdown.render(outcome).startswith("## kernelgate: ✅ Pass (nothing was run)\n")
    assert terminal.render(outcome).splitlines()[0].endswith("(nothing was run)")


def test_the_opening_names_the_kernels_that_did_not_run(repo):
    coverage = Covered("a.py", "ran", True, True, "", True), Covered("a.py", "missed", False, False, "no test", True)
    report = markdown.render(replace(concluded(reviewed(repo), 1.0), coverage=coverage))
    assert report.split("\n\n")[2].endswith("Reached 1 of 2 changed functions. Not seen to run: `missed`.")


def test_a_reason_that_several_rows_share_is_given_once(repo):
    outcome = concluded(reviewed(repo, speed(1.1), speed(1.2, id="C-2")), 1.2)
    claims = tuple(replace(each, reason=f"{each.reason} It ran on another GPU.") for each in outcome.claims)
    report = markdown.render(replace(outcome, claims=claims))
    assert (report.count("needs. ¹</sub>"), report.count("It ran on another GPU.")) == (2, 1)
