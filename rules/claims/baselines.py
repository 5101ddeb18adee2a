"""What a claim is measured against: the code before, a knob's other setting, or another implementation."""

import re
from functools import lru_cache
from typing import NamedTuple

from rules.claims.claim import Against, Knob
from rules.claims.figures.gpus import gpus
from rules.claims.figures.roles import ANOTHER_IMPLEMENTATION, Role, role
from rules.claims.figures.tokens import without_units
from rules.claims.scope import is_size_name, without_dtypes
from rules.patterns import lazy

_COMPARED = (
    r"than|vs\.?|versus|against|(?:compared|relative|identical|equal|equivalent|par) (?:to|with)|over|match(?:es|ing)?"
    r"|beats?|outperforms?|as(?= )|(?<=[%x×] )of"
)
_NAME = (
    r"(?!(?:on|at|for|in|with|when|and|but|while|by|across|using|is|to|from|under|if|which|that|it)\b)[a-z_][\w+]*+"
    r"(?>(?:[-./][\w+]++)*)(?:'s)?"
)
_AGAINST = lazy(rf"\b(?P<how>{_COMPARED}):? (?:the |an? |our |its )?(?P<name>{_NAME}(?: {_NAME}){{0,3}}|#\d++)", re.I)
_QUOTIENT = lazy(rf"(?:\( ?|^)({_NAME}) ?/ ?({_NAME}(?: {_NAME})?) ?(?:\)|$)", re.I)
_AFTER_A_MULTIPLIER = lazy(rf"\d[x×] (?:the \w++ of |as \w++ as )?({_NAME})", re.I)
_PROPER_NAME = lazy(r"[A-Z][a-z]++[A-Z]|[a-z]++[A-Z]|^[A-Z]\w{2}|^#")
_NO_IMPLEMENTATION = lazy(
    r"\b(?:shapes?|runs?|sizes?|cases?|sweep|range|all|time|iterations?|noise|fast|peak|expected|possible)\b", re.I
)
_CHECKED = lazy(r"(?:verified|validated|checked|tested|correctness) $", re.I)
_ONE_VARIANT = lazy(r"\b(?:win|gain|speedup|advantage) of the (?!new|change|patch|pr\b)[^,;]*+$", re.I)
_CODE = lazy(r"\b(?:path|kernel|version|implementation|backend|variant)s?$", re.I)
_EARLIER = lazy(r"^(?:[\da-f]{7,40}|v\d[\d.]*+|last|earlier|former|head)\b|\b(?:replace[sd]|removed|we had)\b", re.I)
_ASSIGNED = lazy(r"(?<![\w.-])(--[a-z][\w-]{1,40}+|[A-Za-z_]\w{2,63}+) ?= ?(\w++(?:\.\d++)?)")
_SECOND_VALUE = lazy(r" ?(?:(vs\.?|versus|instead of)|->|→) ?=?(\w{1,12}+)(?![\w.=%]| ?[x×%=]| [nuµm]?s\b)")
_SWITCH = r"(--[a-z][\w-]{1,40}+|(?-i:[A-Z][A-Z\d]*+(?>(?:_[A-Z\d]++){1,9})))"
_SWITCHED_ON = lazy(
    rf"\b(?:with|set(?:ting)?|enabl(?:e|ed|ing)(?: by| with| via)?|via|passing|behind) (?:the )?{_SWITCH}"
    rf"(?:=(1|true|on|yes)\b|(?![=\w-])(?! ?=| (?:off|unset|disabled)))|(?:^|\(){_SWITCH}=(1|true|on|yes)\b"
    rf"|{_SWITCH} (?:on|enabled|off) (?:vs\.?|versus) (?:off|disabled|on)\b",
    re.I,
)
_NEW_THEN_OLD = lazy(r"\b(?:than|vs|versus|over|against|compared|instead|identical|match\w*+)\b")
_CONTRASTS = lazy(rf"{_NEW_THEN_OLD.pattern}|\bto\b|->|→|^ ?/ ?$")
_OFF = ("0", "off", "false", "no", "none")


class Baseline(NamedTuple):
    against: Against = "parent"
    written: str | None = None
    knob: Knob | None = None


def named(label: str) -> Baseline:
    """The baseline that a column's heading or the words after "than" stand for."""
    label = " ".join(without_units(label).split()).strip(" :,")
    if re.search(r"(?i)(?<![\w-])(?:off|disabled)$", label):
        return Baseline("knob", label)
    side = role(label)
    is_other = side in ANOTHER_IMPLEMENTATION or (not side and _PROPER_NAME.search(without_dtypes(label)))
    return Baseline("other" if is_other else "parent", label or None)


@lru_cache(maxsize=4096)
def baseline_in(text: str, of_outputs: bool = False) -> Baseline | None:
    if knob := knob_in(text):
        return _of_knob(knob)
    for found in _AGAINST.finditer(text):
        name, side, how = found["name"], role(found["name"]), found["how"].lower()
        is_of_a_check = how.startswith(("match", "identical")) or _CHECKED.search(text[: found.start()][-20:])
        if (gpus(name) and not side) or (is_of_a_check and not of_outputs):
            continue
        if side is Role.BASELINE and _ONE_VARIANT.search(text[: found.start()][-80:]):
            return Baseline("other", name)  # "the win of the wide tile over the default one": both are in the head
        if side < Role.NONE:
            return named(name)
        if not side and _names_code(how, name):
            # "The scalar path" may be the code before or one that stays, so it is not taken for the parent.
            baseline = named(name)
            is_earlier = _EARLIER.search(text[found.start("name") : found.end() + 24])
            against: Against = "knob" if baseline.against == "knob" else "parent" if is_earlier else "other"
            return baseline._replace(against=against)
    if (following := _AFTER_A_MULTIPLIER.search(text)) and role(following[1]) in ANOTHER_IMPLEMENTATION:
        return named(following[1])
    quotient = _QUOTIENT.search(text)
    return named(quotient[2]) if quotient and role(quotient[2]) < 0 else None


def _names_code(how: str, name: str) -> bool:
    """Of "over the scalar path", but not of "over all shapes"."""
    is_sure = how in ("than", "vs", "vs.", "versus", "against") or " " in how
    if not is_sure and how != "over":
        return False
    return bool(_CODE.search(name) or ((is_sure or _PROPER_NAME.search(name)) and not _NO_IMPLEMENTATION.search(name)))


def _of_knob(knob: Knob) -> Baseline:
    return Baseline("knob", f"{knob.name} unset" if knob.before is None else f"{knob.name}={knob.before}", knob)


def knob_in(text: str) -> Knob | None:
    return _two_settings(text) or _switch_turned_on(text)


def _two_settings(text: str) -> Knob | None:
    """`TILE=4 is faster than TILE=2`, or `TILE=2 -> 4`."""
    settings: dict[str, re.Match[str]] = {}
    for found in _ASSIGNED.finditer(text):
        name, value = found.groups()
        if is_size_name(name) or name.lower() in ("rtol", "atol", "speedup", "geomean", "time", "latency", "relerr"):
            continue
        first = settings.setdefault(name, found)
        is_on_and_off = value.lower() in _OFF or first[2].lower() in _OFF
        if first[2] != value and (is_on_and_off or _CONTRASTS.search(text, first.end(), found.start())):
            if not _NEW_THEN_OLD.search(text[first.end() : found.start()]):
                return _off_first(Knob(name, first[2], value))
            return Knob(name, value, first[2]) if " than " in text else _off_first(Knob(name, value, first[2]))
        if (second := _SECOND_VALUE.match(text, found.end())) and second[2].isdigit() == value.isdigit():
            return _off_first(Knob(name, second[2], value)) if second[1] else Knob(name, value, second[2])
    return None


def _switch_turned_on(text: str) -> Knob | None:
    """`with --fuse`, `USE_TMA=1`, or `USE_TMA on vs off`."""
    if not (found := _SWITCHED_ON.search(text)):
        return None
    name, value, is_on_vs_off = found[1] or found[3] or found[5], found[2] or found[4], found[5]
    if name.endswith("VISIBLE_DEVICES"):
        return None
    if name.startswith("-"):
        return Knob(name, None, value or "")
    if value or is_on_vs_off or re.search("enabl", found[0][:8], re.I):
        return Knob(name, "0" if is_on_vs_off else None, value or "1")
    return None


def _off_first(knob: Knob) -> Knob:
    return Knob(knob.name, knob.after, knob.before) if (knob.after or "").lower() in _OFF else knob


def between_labels(old: str, new: str) -> Baseline:
    """Of two columns or two lines."""
    knob = knob_in(f"with {new} faster than {old}") if "=" in old + new else None
    return _of_knob(knob) if knob else named(old)


def with_full_name(knob: Knob, variables: frozenset[str]) -> Knob:
    """Authors name a variable once and then shorten it: `TILE=4` for `MYLIB_GEMV_TILE`."""
    longer = [name for name in variables if name.endswith(f"_{knob.name}")]
    return Knob(longer[0], knob.before, knob.after) if len(longer) == 1 else knob
