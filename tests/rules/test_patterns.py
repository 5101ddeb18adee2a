import re
from importlib import import_module
from pkgutil import walk_packages

import pytest

import rules
from rules.patterns import LazyPattern, lazy
from tests.support.tools import ROOT


def test_a_pattern_is_compiled_with_its_flags_when_it_is_first_used():
    broken = lazy("(")
    assert lazy("a+", re.I).findall("Aa b a") == ["Aa", "a"]
    with pytest.raises(re.error):
        broken.search("")


@pytest.fixture(scope="module")
def patterns():
    modules = (import_module(module.name) for module in walk_packages(rules.__path__, "rules."))
    return [value for module in modules for value in vars(module).values() if isinstance(value, LazyPattern)]


def test_every_pattern_of_the_rules_compiles(patterns):
    assert patterns and all(pattern.groups >= 0 for pattern in patterns)


def test_no_group_is_repeated_possessively(patterns):
    """Before 3.11.5, as in Debian 12, Python matches `(?:ab)*+` wrongly, and its equal `(?>(?:ab)*)` rightly."""
    sources = (path.read_text() for package in ("bot", "rules", "runners") for path in (ROOT / package).rglob("*.py"))
    texts = [*sources, *(str(pattern.pattern) for pattern in patterns)]
    assert not re.findall(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+.*", "\n".join(texts))
