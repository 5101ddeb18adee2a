"""Whether a description owns up to a lost check."""

import posixpath
import re
from functools import cached_property
from typing import NamedTuple

from rules.guards.detectors.detector import Loss
from rules.guards.detectors.table import DETECTORS
from rules.guards.primitives import word_set
from rules.source.tokens import is_string, words

REASON_PLACEHOLDER = "<why it is safe>"

_LONGEST_HEADLINE = 14  # words
_DECLARATION = re.compile(r"^[ \t>*+`-]*Removes-check[*`]*:[ \t*`]*(G-[0-9a-f]{8})\b(.*)$", re.I | re.M)
_UNSAID = re.compile(r"<!--.*?(?:-->|\Z)|^[ \t]*[-*+] \[ \][^\n]*", re.S | re.M)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n\s*\n|\n(?=[ \t]*(?:[-*+#|]|\d+\.))")
_TAKES_AWAY = re.compile(
    r"\b(?:remov|drop|delet|relax|loos|lift|widen|weaken|skip|disabl|xfail|eliminat|elid|omit|avoid|replac|revert|bump"
    r"|rais|increas|redundant|unnecessar|unneeded|needless|superfluous|obsolete|flak|no longer|not needed|no need"
    r"|rid of|too (?:strict|tight)|instead of|f[ae]ll(?:s|ing)? ?back)",
    re.I,
)
_LETS_IN = re.compile(r"\b(?:support|allow|accept|enabl|permit|handl|extend|serv|now|any|arbitrary|generali[sz])", re.I)
_DENIES = re.compile(
    r"\b(?:no|not|never|without|n't|nothing)\b(?! longer| need)(?:\W+\w+){0,7}?\W+(?:remov|drop|delet|relax|loos|weaken"
    r"|skip|disabl|chang)|\b(?:unchanged|untouched)\b",
    re.I,
)
_NOUNS = {kind: word_set(detector.mentions) for kind, detector in DETECTORS.items()}
_DISTINCT_SORTS = ("refusal", "barrier", "tolerance", "test-disabled")
_TYPE_NAMES = re.compile(r"k?(b?)f(?:loat|p)?_?(8|16|32|64)(?![a-z\d])", re.I)
_COMMON = word_set(
    "the and for not with must should only are has have this that than from but got can cannot does now all any when "
    "self true false none std torch raise throw return error runtime value invalid argument string unsupported "
    "supported support expected kernel test cuda hip const int auto size get len input tensor type pytest mark reason "
    "yet currently will fix fixed future implemented main src impl launch run new use add cpp"
).union(*_NOUNS.values())


class _Sentence(NamedTuple):
    names: frozenset[str]
    words: frozenset[str]
    takes_away: bool
    lets_in: bool


def stems(text: str) -> frozenset[str]:
    """With one spelling for `kBFloat16`, `bfloat16` and `bf16`."""
    plain = _TYPE_NAMES.sub(lambda match: f" {match[1].lower()}fp{match[2]} ", text)
    return frozenset(word.removesuffix("s") if len(word) > 3 else word for word in words(plain))


def distinctive(text: str) -> frozenset[str]:
    return frozenset(word for word in stems(text) if len(word) > 2 and not {word, f"{word}s"} & _COMMON)


def file_stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


class Description:
    def __init__(self, text: str) -> None:
        self._text = _UNSAID.sub("", text.replace("\r\n", "\n"))

    @cached_property
    def declared(self) -> set[str]:
        """The ids on `Removes-check:` lines that give a reason."""
        lines = _DECLARATION.findall(self._text)
        reasons = {f"G-{id[2:].lower()}": reason.replace(REASON_PLACEHOLDER, "") for id, reason in lines}
        return {id for id, reason in reasons.items() if set(re.findall(r"\w+", reason.lower())) - {"reason"}}

    @cached_property
    def _sentences(self) -> list[_Sentence]:
        found = []
        for text in _SENTENCE_END.split(_DECLARATION.sub("", self._text)):
            takes_away, lets_in = bool(_TAKES_AWAY.search(text)), bool(_LETS_IN.search(text))
            if (takes_away or lets_in) and not _DENIES.search(text) and not _is_a_catch_all(text):
                found.append(_Sentence(frozenset(re.findall(r"\w+", text)), stems(text), takes_away, lets_in))
        return found

    def explains(self, loss: Loss) -> bool:
        """One sentence must name the check or what it guarded, and say that something is taken away or let in."""
        return any(_explains(sentence, loss) for sentence in self._sentences)


def _is_a_catch_all(text: str) -> bool:
    """A list of every sort of check names none of them."""
    return sum(not _NOUNS[kind].isdisjoint(stems(text)) for kind in _DISTINCT_SORTS) > 2


def _explains(sentence: _Sentence, loss: Loss) -> bool:
    names_the_sort = not _NOUNS[loss.kind].isdisjoint(sentence.words)
    if loss.kind in ("barrier", "tolerance") and names_the_sort and sentence.takes_away:
        return True
    if names_the_sort and sentence.takes_away and _names_the_place(sentence, loss):
        return True
    if loss.kind == "test-disabled":
        return sentence.takes_away and (
            loss.function.title in sentence.names or (names_the_sort and _names_the_subject(sentence, loss))
        )
    return (sentence.takes_away or loss.kind == "refusal" or names_the_sort) and _names_the_subject(sentence, loss)


def _names_the_place(sentence: _Sentence, loss: Loss) -> bool:
    places = (distinctive(name) for name in (loss.function.title, loss.function.owner, file_stem(loss.function.path)))
    is_described = any(place and 2 * len(place & sentence.words) >= len(place) for place in places)
    return is_described or loss.function.title in sentence.names


def _names_the_subject(sentence: _Sentence, loss: Loss) -> bool:
    """By a name in the check, or by words of its message. The function's own name does not count."""
    around = distinctive(loss.function.title) | distinctive(file_stem(loss.function.path))
    statements = [s for s in (loss.check, *loss.check.rivals, loss.action, loss.now) if s]
    statements = [loss.now] if loss.kind == "test-disabled" and loss.now else statements
    for name in (name for statement in statements for name in statement.names):
        own = distinctive(name)
        is_symbol = len(name) <= 2 and name.isupper() and name not in ("A", "I")
        if (own - around and own <= sentence.words) or (is_symbol and name in sentence.names):
            return True
    said = (
        distinctive(" ".join(token for statement in statements for token in statement.tokens if is_string(token)))
        - around
    )
    is_headline = sentence.lets_in and len(sentence.names) <= _LONGEST_HEADLINE
    return bool(said) and len(said & sentence.words) >= (1 if is_headline else min(2, len(said)))
