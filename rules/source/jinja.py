"""C that is a Jinja template, as plain C with every line in its place."""

import re

from rules.patterns import lazy

_SIGN = lazy(rb"^[ \t]*\{%[-+ ]", re.M)
_BRANCH = lazy(rb"^[ \t]*\{%[-+]?\s*((?:if|elif|else|endif)\b[^\n%]*?)-?%\}[ \t]*(?=$|//)", re.M)
_TAG = lazy(rb"\{%[^%]{0,2000}(?:%[^%}]{1,200}){0,9}%\}|\{#[^#]{0,2000}#\}")
_VALUE = lazy(rb"\{\{[^{};]{1,500}\}\}")
_PLACEHOLDER = lazy(rb"\{\{[^{};,\n]{1,500}\}\}|\$\{[^{};\n]{1,500}\}")
_WORDS = {b"not": b"!", b"and": b"&&", b"or": b"||"}


def without_jinja(text: bytes) -> bytes:
    """Its branches become `#if`s, its values names, and its other tags nothing."""
    if b"{%" not in text or not _SIGN.search(text):
        return text
    text = _BRANCH.sub(lambda match: b"#" + re.sub(rb"\w+", lambda word: _WORDS.get(word[0], word[0]), match[1]), text)
    text = _TAG.sub(lambda match: b"\n" * match[0].count(b"\n"), text)
    return _VALUE.sub(lambda match: b"_".join(re.findall(rb"\w+", match[0])) + b"\n" * match[0].count(b"\n"), text)


def without_placeholders(text: bytes) -> bytes:
    """For a file whose name says that it is a template: `{{ T }}` and `${T}` become names."""
    text = without_jinja(text)
    return _PLACEHOLDER.sub(lambda match: b"_".join(re.findall(rb"\w+", match[0])), text)
