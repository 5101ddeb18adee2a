import pytest

from rules.description.parse import MAX_CHARACTERS, parse

UNSAID = [
    "<!-- {} -->",
    "<!--\n\n{}\n",
    "> {}",
    "~~{}~~",
    "- [ ] {}",
]


def said(text):
    return [sentence.text for sentence in parse(text).sentences]


@pytest.mark.parametrize("wrapper", UNSAID)
def test_what_is_hidden_quoted_or_unticked_is_not_said(wrapper):
    text = "Title\n\n" + wrapper.format("Slowdown: 5% on small rows")
    assert (said(text), parse(text).declarations("Slowdown")) == (["Title"], [])


@pytest.mark.parametrize(
    "line",
    ["Slowdown: 5%", "- **slowdown:** 5%", "**Slowdown**: 5%\r", "```text\nSlowdown: 5%\n```", "- [x] Slowdown: 5%"],
)
def test_a_declaration_as_people_paste_it(line):
    assert parse(f"Title\n\n{line}\n").declarations("Slowdown") == ["5%"]


def test_markdown_keeps_links_and_loses_code():
    text = "See [this](https://example.com).\n```\nhidden\n```\n> [!NOTE]\n> **Mine**"
    assert parse(text).markdown.split() == ["See", "[this](https://example.com).", "**Mine**"]
    assert said(text) == ["See this.", "Mine"]


def test_each_sentence_keeps_its_own_quotations():
    first, second = parse('Well… it said "too big. Stop". Drops the "must be even" check.').sentences
    assert (first.quotations, second.quotations) == (("too big. Stop",), ("must be even",))
    assert second.text == "Drops the … check."


def test_a_huge_text_is_not_looked_at():
    assert parse("A: 1\n" + " " * MAX_CHARACTERS).declarations("A") == []
