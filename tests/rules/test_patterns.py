import re
from importlib import import_module
from pkgutil import walk_packages

import pytest

import rules
from rules.patterns import LazyPattern, lazy


def test_a_pattern_is_compiled_with_its_flags_when_it_is_first_used():
    broken = lazy("(")
    assert lazy("a+", re.I).findall("Aa b a") == ["Aa", "a"]
    with pytest.raises(re.error):
        broken.search("")


def test_every_pattern_of_the_rules_compiles():
    modules = (import_module(module.name) for module in walk_packages(rules.__path__, "rules."))
    patterns = [value for module in modules for value in vars(module).values() if isinstance(value, LazyPattern)]
    assert patterns and all(pattern.groups >= 0 for pattern in patterns)
