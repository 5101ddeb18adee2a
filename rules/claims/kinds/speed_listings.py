"""Figures that stand apart, one marked as before and one as after: in two lines, two rows, or two whole listings."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rules.claims import baselines, scope
from rules.claims.comparisons.columns import columns
from rules.claims.figures import ratios
from rules.claims.figures.roles import Role, role, without_roles
from rules.claims.figures.tokens import BARE, FigureUnit, Term, tokens, tokens_if_figures, unit_in
from rules.claims.reading import Excerpt, FoundClaim, claim_from
from rules.description.assertions import is_asserted, is_tooling
from rules.description.passages import Context, Passage, Sentence, TextTable
from rules.patterns import lazy

_LONGEST_LABEL = 120
_FARTHEST = 16
"""In paragraphs."""
_NO_LABEL = lazy(r"\b(?:passed|failed|skipped|real|user|sys|finished|than|vs)\b", re.I)
_RUNS = lazy(r"iterations|iters|runs", re.I)
_TAKES = lazy(r"\b(?:takes?|took)\b")
_VARYING = lazy(r"\b\d++ (?:runs|iters|iterations)\b|(?<![\w.])[\d:]++\.\d++(?![\w.])|\b\d\d:\d\d:\d\d\b")
"""What differs between two runs of one benchmark."""


class _LoneFigure(NamedTuple):
    side: str
    """The words that say whose figure it is."""
    subject: str
    """What it is a figure of."""
    figure: Term
    unit: FigureUnit
    context: Context
    nth: int = 0
    """How often its listing has had that subject before: two logs are paired line by line."""
    has_before: bool = False


def read_sides(passages: Sequence[Passage]) -> Iterator[FoundClaim]:
    """Give it only passages in which no comparison was found."""
    seen: dict[tuple[str | int, ...], list[_LoneFigure]] = {}
    for lone in _lone_figures(passages):
        earlier = seen.setdefault((without_roles(lone.subject), lone.unit.dimension, lone.unit.of, lone.nth), [])
        partners = [each for each in earlier if _are_opposed(each, lone)]
        for partner in partners:
            is_old = role(lone.side) < role(partner.side) and not _extends(lone, partner)
            yield from _compared(lone, partner) if is_old else _compared(partner, lone)
        # A baseline is used up by its partner. The change may be set beside several, but has one "before".
        kept = [each for each in earlier if each.side != lone.side and (each not in partners or role(each.side) > 0)]
        is_answered = any(role(partner.side) is Role.OLD for partner in partners)
        if not partners or role(lone.side) >= Role.NONE:
            kept = [*kept[-4:], lone._replace(has_before=is_answered)]
        earlier[:] = kept


def _are_opposed(one: _LoneFigure, other: _LoneFigure) -> bool:
    old, new = sorted((role(one.side), role(other.side)))
    apart = other.context.paragraph - one.context.paragraph
    if one.has_before and old is Role.OLD:
        return False
    if old < Role.NONE < new:
        return apart < _FARTHEST and not (role(other.side) in (Role.OLD, Role.BASELINE) and apart > 2)
    if _extends(other, one):
        return apart <= 2
    return apart == 0 and old <= Role.REFERENCE and new >= Role.LIBRARY and bool(one.side and other.side)


def _extends(variant: _LoneFigure, plain: _LoneFigure) -> bool:
    """`attention with dropout` after `attention`."""
    return bool(plain.side) and variant.side.startswith((f"{plain.side} with ", f"{plain.side} + "))


def _lone_figures(passages: Sequence[Passage]) -> Iterator[_LoneFigure]:
    for side, listing in _listings(passages):
        counts: Counter[str] = Counter()
        sizes = ""  # a line of sizes holds for the figures under it
        for passage in listing:
            if isinstance(passage, TextTable):
                yield from _in_table(passage, side)
            elif found := _figure_in(passage.text):
                for lone in _in_sentence(passage, *found, side):
                    if lone.side == side:
                        subject = f"{sizes} {lone.subject}"
                        counts[subject] += 1
                        yield lone._replace(subject=subject, nth=counts[subject] - 1)
                    else:
                        yield lone
            elif passage.output and (shape := scope.shape_in(passage.text)).dims:
                sizes = shape.written or ""


def _listings(passages: Sequence[Passage]) -> list[tuple[str, list[Passage]]]:
    """Runs of passages, each with the words that say whose figures it holds."""
    listings: list[tuple[str, list[Passage]]] = [("", [])]
    heading = ""
    for passage in passages:
        if passage.context.heading != heading:
            heading, side = passage.context.heading, listings[-1][0]
            goes_on = role(side) and scope.shape_in(heading).written
            listings.append((heading if _is_one_side(heading) else side if goes_on else "", []))
        if isinstance(passage, Sentence) and _opens_a_side(passage.text):
            listings.append((passage.text.strip("=-# :"), []))
        elif isinstance(passage, TextTable) or any(map(str.isalpha, passage.text)):
            listings[-1][1].append(passage)
    return listings


def _opens_a_side(text: str) -> bool:
    return (text.endswith(":") or (len(text.split()) <= 4 and not _figure_in(text))) and _is_one_side(text)


def _is_one_side(text: str) -> bool:
    """ "Before:", and not "before and after"."""
    found = role(text) if len(text) <= _LONGEST_LABEL else Role.NONE
    return found > Role.NONE or (found < Role.NONE and not re.search(r"(?i)\b(?:after|new|vs|versus|and this)\b", text))


def _figure_in(text: str) -> tuple[Term, FigureUnit] | None:
    """The first time or rate, with its unit after it or, as in `Latency (ms): 3.2`, before it."""
    words = tokens_if_figures(text)
    for at, word in enumerate(words):
        if word.unit and word.dimension in ("time", "rate"):
            return word, word.unit
        is_keyed = word.unit == BARE and at and words[at - 1].text in (":", "=")
        if is_keyed and (unit := unit_in(text[max(word.start - 14, 0) : word.start])):
            return word, unit
    return None


def _in_sentence(sentence: Sentence, figure: Term, unit: FigureUnit, side: str) -> Iterator[_LoneFigure]:
    text, context = sentence.text, sentence.context
    label = _VARYING.sub("", text[: figure.start]).strip(" :=|-,")
    if len(label) > _LONGEST_LABEL or _NO_LABEL.search(text):
        return
    if not is_asserted(text, figure.start, figure.end, context.lead):
        return
    own, _, subject = label.partition(":")
    if _TAKES.search(subject):
        subject = ""  # a sentence, and no name
    if side and role(own) not in (Role.OLD, Role.NEW):
        yield _LoneFigure(side, label, figure, unit, context)
    elif len(own.split()) <= 6 or role(" ".join(own.split()[:3])) in (Role.OLD, Role.NEW):
        yield _LoneFigure(own, subject, figure, unit, context)
        # `main: TTFT 300 ms TPOT 50 ms`
        later = [word for word in tokens(text) if word.start >= figure.start and word.dimension == figure.dimension]
        for previous, each in pairwise(later if subject.strip() else ()):
            if each.unit and (name := text[previous.end : each.start].strip(" ,;:=")).isalpha():
                yield _LoneFigure(own, name, each, each.unit, context)


def _in_table(table: TextTable, side: str) -> Iterator[_LoneFigure]:
    found = [] if is_tooling(table.context.lead) else columns(table)
    labels = [column for column in found if column.holds == "label" and not _RUNS.fullmatch(column.heading)]
    sided = next((column for column in labels if len({role(cell) for cell in column.cells}) > 1), None)
    if side and sided and not {Role.OLD, Role.NEW} & {role(cell) for cell in sided.cells}:
        sided = None
    if not (sided or side):
        return
    # A library's time is the same before and after. "With X" and "without X" are two subjects.
    own = [c for c in found if c.holds in ("measure", "number") and (sided or role(c.heading) is not Role.REFERENCE)]
    names = [without_roles(column.heading) for column in own]
    timed = [(column, names[:at].count(names[at])) for at, column in enumerate(own)]
    repeats = not sided or len(set(sided.cells)) < len(sided.cells)
    for row in range(len(table.rows)):
        whose = sided.cells[row] if sided else side
        rest = " ".join(column.label(row) for column in labels if column is not sided) if repeats else ""
        # `softmax (old)` goes with `softmax (new)`, and not with `gelu (new)`.
        shared = sided and sum(without_roles(cell) == without_roles(whose) for cell in sided.cells[:64]) > 1
        for column, nth in timed:
            if (figure := column.figures[row]) and figure.unit and figure.dimension in ("time", "rate"):
                subject = f"{without_roles(whose) if shared else ''} {rest} {column.heading}".strip()
                yield _LoneFigure(whose, subject, figure, figure.unit, table.context, nth)


def _compared(old: _LoneFigure, new: _LoneFigure) -> Iterator[FoundClaim]:
    if ratio := ratios.between(old.figure, new.figure, old.unit, new.unit):
        subject = f"{new.subject.strip()}: " if new.subject.strip() else ""
        text = f"{subject}{old.side} {old.figure.text} → {new.side} {new.figure.text}"
        excerpt = Excerpt(text, (new.subject, new.side, old.side), new.context)
        baseline = baselines.between_labels(old.side, new.side)
        claim = claim_from(excerpt, ratio, baseline=baseline, shape=scope.labelled(new.subject))
        yield FoundClaim(claim, new.context, ratio, is_data=True, of_pass=excerpt.nearest(scope.pass_in))
