import re

import pytest

from bot.gate.policy import Policy
from bot.settings import ServerSettings
from rules.claims.read import read
from rules.settings_file import load
from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    return [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in PAGES
        for number, text in enumerate(re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.M | re.S))
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("text", examples("yaml policy"))
def test_a_policy_example_loads(text):
    assert isinstance(load(Policy, text, "the example"), Policy)


@pytest.mark.parametrize("text", examples("yaml server"))
def test_a_server_example_loads(text):
    assert isinstance(load(ServerSettings, text, "the example"), ServerSettings)


@pytest.mark.parametrize("text", examples("kernelgate"))
def test_a_claims_example_is_read(text):
    assert isinstance(read(f"Title\n\n```kernelgate\n{text}```\n"), tuple)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
