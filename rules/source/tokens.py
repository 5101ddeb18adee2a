import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Literal

from rules.patterns import lazy

Language = Literal["c", "python"]
"""`c` stands for C, C++, CUDA and HIP alike."""
Tokens = tuple[str, ...]

QUOTED = r""""(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?"""
"""A string. One that is never closed ends with its line, so that no text is searched twice."""
_NUMBER = r"\.?\d(?:[eE][+-]\d|'\w|[\w.])*"
_SHARED = rf"{_NUMBER}|\w+|[-+*/%&|^=!<>]=|->|<<"
_PATTERNS = {
    "c": re.compile(rf"({QUOTED}|<<<|{_SHARED}|::|&&|\|\||\+\+|--|\.\.\.|[^\s\\])", re.S),
    "python": re.compile(
        rf"#[^\n]*|([rRbBfFuU]{{0,2}}(?:\"\"\".*?\"\"\"|'''.*?'''|{QUOTED})|{_SHARED}|>>|\*\*|//|:=|[^\s\\])", re.S
    ),
}
_SPELLINGS = {
    "and": "&&", "or": "||", "->": ".", "::": ".", "True": "true", "False": "false", "nullptr": "None", "NULL": "None",
}  # fmt: skip
_CLOSERS = frozenset(")]}")
_WORD = lazy(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+")


def tokenize(text: str, language: Language) -> Tokens:
    """Tokens without what a formatter may change: comments, the kind of quote, a trailing comma."""
    tokens: list[str] = []
    for token in _PATTERNS[language].findall(text):
        if token in _CLOSERS and tokens and tokens[-1] == ",":
            tokens.pop()
        if token:
            tokens.append(token.replace("'", '"') if token[-1] == "'" else _SPELLINGS.get(token, token))
    return tuple(tokens)


def is_string(token: str) -> bool:
    return token.endswith('"')


def is_name(token: str) -> bool:
    return token.isidentifier()


@lru_cache(maxsize=4096)
def number(token: str) -> float | None:
    """The value of a numeric literal: an `int` if it was written as one."""
    if not token.lstrip(".")[:1].isdigit() or len(token) > 40:
        return None
    digits = token.replace("'", "").lower()
    try:
        return int(digits.rstrip("ul"), 0)
    except ValueError:
        try:
            return float(digits.rstrip("fl"))
        except ValueError:
            return None


@lru_cache(maxsize=16384)
def words(name: str) -> Tokens:
    """`cudaGetLastError` and `CUDA_GET_LAST_ERROR` are both cuda, get, last, error."""
    return tuple(word.lower() for word in _WORD.findall(name))


def words_in(names: Iterable[str]) -> frozenset[str]:
    return frozenset(word for name in names for word in words(name))


def has_word(name: str, wanted: Collection[str]) -> bool:
    return not set(words(name)).isdisjoint(wanted)


def any_has_word(names: Iterable[str], wanted: Collection[str]) -> bool:
    return any(has_word(name, wanted) for name in names)
