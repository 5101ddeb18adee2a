"""Whether a description owns up to a lost check."""

import posixpath
import re
from functools import cached_property
from typing import NamedTuple

from rules.description.parse import parse
from rules.guards.detectors.detector import PROTECTION, Loss
from rules.guards.detectors.table import DETECTORS
from rules.guards.primitives import word_set
from rules.patterns import lazy
from rules.source.program import Statement
from rules.source.tokens import is_string, words

REASON_PLACEHOLDER = "<why it is safe>"

_LONGEST_HEADLINE = 14  # words
_DECLARATION = lazy(r"G-([0-9a-f]{8})\b(.*)", re.I)
_TAKES_AWAY = lazy(
    r"\b(?:remov|drop|delet|relax|loos|lift|widen|weaken|skip|disabl|xfail|eliminat|elid|omit|avoid|replac|revert|bump"
    r"|rais|increas|redundant|unnecessar|unneeded|needless|superfluous|obsolete|flak|no longer|not needed|no need"
    r"|rid of|too (?:strict|tight)|instead of|f[ae]ll(?:s|ing)? ?back)",
    re.I,
)
_LETS_IN = lazy(r"\b(?:support|allow|accept|enabl|permit|handl|extend|serv|now|any|arbitrary|generali[sz])", re.I)
_ADDS = lazy(
    r"\b(?:support|allow|accept|enabl|permit|handl|extend|generali[sz]|impl|add(?:s|ed)?\b|feat|introduc)", re.I
)
_SUPPORTS = lazy(r"\b(?:support|allow|accept)", re.I)
_REMOVES = lazy(r"\b(?:remov|delet|deprecat)", re.I)
_SPEEDS_UP = lazy(r"\b(?:fast|perf|speed|optimi[sz]|tun)", re.I)
_DENIES = lazy(
    r"\b(?:no|not|never|without|n't|nothing)\b(?! longer| need)(?:\W+\w+){0,7}?\W+(?:remov|drop|delet|relax|loos|weaken"
    r"|skip|disabl|chang)|\b(?:unchanged|untouched)\b",
    re.I,
)
_DISTINCT_SORTS = ("refusal", "barrier", "tolerance", "test-disabled")
_TYPE_NAMES = lazy(r"k?(b?)f(?:loat|p)?_?(8|16|32|64)(?![a-z\d])", re.I)
_COMMON = word_set(
    "the and for not with must should only are has have this that than from but got can cannot does now all any when "
    "self true false none std torch raise throw return error runtime value invalid argument string unsupported "
    "supported support expected kernel test cuda hip const int auto size get len input tensor type pytest mark reason "
    "yet currently will fix fixed future implemented main src impl launch run new use add cpp"
).union(*(detector.mentions.split() for detector in DETECTORS.values() if detector.severities != PROTECTION))


class _Remark(NamedTuple):
    """A sentence that says that something is taken away, let in or added."""

    names: frozenset[str]
    words: frozenset[str]
    takes_away: bool
    lets_in: bool
    adds: bool


def _nouns(kind: str) -> frozenset[str]:
    return word_set(DETECTORS[kind].mentions)


def stems(text: str) -> frozenset[str]:
    """With one spelling for `kBFloat16`, `bfloat16` and `bf16`."""
    plain = _TYPE_NAMES.sub(lambda match: f" {match[1].lower()}fp{match[2]} ", text)
    return frozenset(word.removesuffix("s") if len(word) > 3 else word for word in words(plain))


def distinctive(text: str) -> frozenset[str]:
    return frozenset(word for word in stems(text) if len(word) > 2 and not {word, f"{word}s"} & _COMMON)


def file_stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _place_words(loss: Loss) -> frozenset[str]:
    """Of the function and the file that it is in."""
    return distinctive(f"{loss.function.title} {file_stem(loss.function.path)}")


class Explanations:
    def __init__(self, text: str) -> None:
        self._description = parse(text)
        self._title = text.strip().partition("\n")[0]

    @cached_property
    def declared(self) -> set[str]:
        """The ids on `Removes-check:` lines that give a reason."""
        lines = (_DECLARATION.match(line) for line in self._description.declarations("Removes-check"))
        reasons = {f"G-{line[1].lower()}": line[2].replace(REASON_PLACEHOLDER, "") for line in lines if line}
        return {id for id, reason in reasons.items() if set(re.findall(r"\w+", reason.lower())) - {"reason"}}

    @cached_property
    def _remarks(self) -> list[_Remark]:
        found = []
        for sentence in self._description.sentences:
            text = " ".join((sentence.text, *sentence.quotations))
            takes_away, lets_in, adds = (bool(verb.search(text)) for verb in (_TAKES_AWAY, _LETS_IN, _ADDS))
            if (takes_away or lets_in or adds) and not _DENIES.search(text) and not _is_a_catch_all(text):
                found.append(_Remark(frozenset(re.findall(r"\w+", text)), stems(text), takes_away, lets_in, adds))
        return found

    @property
    def is_a_feature(self) -> bool:
        """Whether the title says that the change adds or accepts something."""
        return any(_ADDS.search(s.text) and not _DENIES.search(s.text) for s in self._description.sentences[:1])

    @property
    def is_a_removal(self) -> bool:
        return bool(_REMOVES.search(self._title))

    @property
    def is_a_revert(self) -> bool:
        return bool(re.match(r"(?:\[[^]]*\] ?)*revert\b", self._title, re.I))

    def explains(self, loss: Loss) -> bool:
        """One sentence must name the check or what it guarded, and say that something is taken away or let in."""
        return any(_explains(remark, loss) for remark in self._remarks if remark.takes_away or remark.lets_in)

    def announces(self, loss: Loss) -> bool:
        """Whether a sentence names the case that a check now leaves out, or a feature that a refusal kept out."""
        case = loss.now.parent if loss.now and loss.how == "conditional" else None
        if case and _names_the_case(self._remarks, case):
            return True
        if loss.kind != "refusal":
            return False
        subject = subject_of(loss)
        is_named = any(remark.adds and subject & _with_bare_words(remark.words) for remark in self._remarks)
        return is_named or self._extends_its_function(loss)

    def _extends_its_function(self, loss: Loss) -> bool:
        """Whether the title adds a feature there, and the refusal is edited or says that something is unsupported.
        "Support …" need not say where, for a refusal that is edited."""
        is_a_limit = loss.how == "weakened" or "support" in (loss.action or loss.check).text.lower()
        is_there = bool(_place_words(loss) & stems(f"{self._title} {self._title.lower()}"))  # `RoPE` is one word
        is_there = is_there or (loss.how == "weakened" and bool(_SUPPORTS.search(self._title)))
        is_meant = self.is_a_feature and not _SPEEDS_UP.search(self._title)
        return is_a_limit and is_there and is_meant and loss.how != "falls-through"


def _names_the_case(remarks: list[_Remark], case: Statement) -> bool:
    names = {name for name in case.names if len(distinctive(name)) > 1}
    return any(remark.takes_away and names & remark.names for remark in remarks)


def _with_bare_words(found: frozenset[str]) -> frozenset[str]:
    """`topk10` speaks of `topk`."""
    return found | {word.rstrip("0123456789") for word in found}


def subject_of(loss: Loss) -> frozenset[str]:
    """The words of a check, of its condition and of its message, without those of the place where it stands."""
    statements = (loss.check, *loss.check.rivals, loss.check.parent, loss.action, loss.now)
    return distinctive(" ".join(token for s in statements if s for token in s.tokens)) - _place_words(loss)


def _is_a_catch_all(text: str) -> bool:
    """A list of every sort of check names none of them."""
    return sum(not _nouns(kind).isdisjoint(stems(text)) for kind in _DISTINCT_SORTS) > 2


def _explains(sentence: _Remark, loss: Loss) -> bool:
    names_the_sort = not _nouns(loss.kind).isdisjoint(sentence.words)
    is_distinct = loss.kind in ("barrier", "tolerance") or DETECTORS[loss.kind].severities == PROTECTION
    if names_the_sort and sentence.takes_away and (is_distinct or _names_the_place(sentence, loss)):
        return True
    if loss.kind == "test-deleted":
        return sentence.takes_away and (names_the_sort or bool(_place_words(loss) & sentence.words))
    if loss.kind == "test-disabled":
        names_the_skip = names_the_sort and _names_the_subject(sentence, loss)
        return sentence.takes_away and (loss.function.title in sentence.names or names_the_skip)
    return (sentence.takes_away or loss.kind == "refusal" or names_the_sort) and _names_the_subject(sentence, loss)


def _names_the_place(sentence: _Remark, loss: Loss) -> bool:
    places = (distinctive(name) for name in (loss.function.title, loss.function.owner, file_stem(loss.function.path)))
    is_described = any(place and 2 * len(place & sentence.words) >= len(place) for place in places)
    return is_described or loss.function.title in sentence.names


def _names_the_subject(sentence: _Remark, loss: Loss) -> bool:
    """By a name in the check, or by words of its message. The function's own name does not count."""
    around = _place_words(loss)
    statements = [s for s in (loss.check, *loss.check.rivals, loss.action, loss.now) if s]
    statements = [loss.now] if loss.kind == "test-disabled" and loss.now else statements
    for name in (name for statement in statements for name in statement.names):
        own = distinctive(name)
        is_symbol = len(name) <= 2 and name.isupper() and name not in ("A", "I")
        if (own - around and own <= sentence.words) or (is_symbol and name in sentence.names):
            return True
    said = distinctive(" ".join(token for s in statements for token in s.tokens if is_string(token))) - around
    is_headline = sentence.lets_in and len(sentence.names) <= _LONGEST_HEADLINE
    return bool(said) and len(said & sentence.words) >= (1 if is_headline else min(2, len(said)))
