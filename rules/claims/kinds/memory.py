"""Claims about peak memory. The ratio is the old peak over the new, so that above 1 is a gain, as for speed."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, permutations

from rules.claims import baselines, scope
from rules.claims.comparisons.columns import columns
from rules.claims.figures import ratios
from rules.claims.figures.ratios import Ends, Formula, Ratio
from rules.claims.figures.roles import Role, role, without_roles
from rules.claims.figures.tokens import BARE, SECONDS, FigureUnit, Term, text_at, texts, tokens, with_digits
from rules.claims.figures.vocabulary import FASTER_OR_SLOWER, SPEED_TOPICS, Sense, sense, sense_at
from rules.claims.reading import Excerpt, FoundClaim, any_gain, claim_from
from rules.description.assertions import NAMES_A_TOOL, is_abandoned, is_asserted
from rules.description.passages import Sentence, TextTable
from rules.patterns import lazy

_MEMORY = (
    r"(?<!shared[- ])(?<!local )(?<!host )(?<!cpu )(?<!tensor )(?<!global )(?<!constant )(?<!of )(?<!-of-)"
    r"(?<![a-z])(?:memory|mem|vram|(?<=peak )allocations?)"
    r"(?![a-z]|[- ](?:bandwidth|bw|traffic|throughput|access|load|read|write|bound"
    r"|transaction|cop|latency|op|io|move|transfer|effici|leak|bank|layout|format|fence|barrier|error))"
)
MEMORY = lazy(rf"{_MEMORY}|\bof (?:\w++ )?(?:memory|vram)\b(?! (?:bandwidth|traffic|access))", re.I)
"""Device memory that is held: not shared memory, and not traffic."""
_WHOSE = r"(?:(?:the|its|any|peak|gpu|device|cuda|activation|overall|total|a lot of|significant|some) ){0,3}"
_USE = r"(?: (?:usage|use|footprint|consumption))?"
_NO_MORE = lazy(
    rf"\b(?:no|without(?: any)?|zero) (?:extra|more|additional|increase in|change in|increasing) {_WHOSE}{_MEMORY}"
    rf"|(?:not|n't) (?:increase|use more|use extra) {_WHOSE}{_MEMORY}"
    rf"|\b(?:no|zero) {_MEMORY} (?:overhead|increase|regression|cost)"
    rf"|{_MEMORY}{_USE}(?: is| stays| remains|:)? (?:unchanged|the same|identical|flat)",
    re.I,
)
_LESS = lazy(
    rf"\b(?:reduc(?:e|es|ed|ing)|lower(?:s|ed)?|cuts?|sav(?:e|es|ed|ing)|less|optimi[sz]e[sd]?) {_WHOSE}{_MEMORY}"
    rf"|{_MEMORY}{_USE} (?:is|was) (?:now |much )?(?:reduced|lower)"
    rf"|\bsav(?:es|ed|ing) ~?[\d.]++ ?[mg]i?b(?: of)? {_WHOSE}(?:memory|vram)",
    re.I,
)
BYTES = lazy(r"(?<![a-z])([kmgt])(i?)b(?![a-z/])", re.I)
_METRIC = lazy(rf"{BYTES.pattern}|(?<![a-z])(?:peak|max|memory|mem|vram|usage|used|allocated)(?![a-z])", re.I)
_CLAUSE = lazy(r"(?>(?:(?!; |, (?!down |up from )| and | but | while | with ).)+)")
_MOST_COLUMNS = 8
_SMALLER = {"smaller", "halves", "shrinks"}


def read_sentence(sentence: Sentence) -> Iterator[FoundClaim]:
    text, context = with_digits(sentence.text), sentence.context
    if not MEMORY.search(text) or _is_on_the_host(text):
        return
    for clause in _CLAUSE.finditer(text):
        if named := MEMORY.search(clause[0]):
            ends, at = _figures(clause[0], named.start())
            if not ends and (same := _NO_MORE.search(clause[0])):
                ends, at = [(ratios.NO_CHANGE, "worst")], same.start()
            at += clause.start()
            if is_asserted(text, at, at + 1, context.lead) and not is_abandoned(text, at):
                excerpt = Excerpt(sentence.text, (clause[0], text), context)
                for ratio, end in ends:
                    yield FoundClaim(
                        claim_from(excerpt, ratio, end or scope.over_in(clause[0]), kind="memory"), context
                    )


def read_less(sentences: Sequence[Sentence]) -> Iterator[FoundClaim]:
    for sentence in sentences:
        if (found := _LESS.search(sentence.text)) and sentence.asserts(found) and not _is_on_the_host(sentence.text):
            yield any_gain(sentence, "memory")


def _is_on_the_host(text: str) -> bool:
    is_a_tools = NAMES_A_TOOL.search(text) and not re.search(r"(?i)peak|gpu|vram", text)
    return bool(is_a_tools or re.search(r"\b(?:[RP]SS|RAM)\b", text))


def _figures(clause: str, named_at: int) -> tuple[Ends, int]:
    """Two amounts say more than a percentage. Also where the figure stands."""
    words = tokens(clause)
    numbers = [at for at, word in enumerate(words) if word.unit]
    for one, other in pairwise(numbers):
        gap = texts(words, one + 1, other)
        is_forward = gap == ["->"] or (gap[-1:] == ["to"] and "from" in texts(words, 0, one))
        is_backward = len(gap) <= 3 and bool({"from", "was", "instead"}.intersection(gap))
        old, new = (words[one], words[other]) if is_forward else (words[other], words[one])
        if (is_forward or is_backward) and (ratio := _between(old, new, words[other].text)):
            return [(ratio, None)], words[one].start
    for at in numbers:
        if words[at].is_ratio and (formula := _formula(words, at, named_at)):
            return ratios.ends(words[at], formula), words[at].start
    return [], 0


def _formula(words: tuple[Term, ...], at: int, named_at: int) -> Formula | None:
    figure, is_percent = words[at], words[at].dimension == "percent"
    memory_at = next(index for index, word in enumerate(words) if word.end > named_at)
    between = range(min(at, memory_at), max(at, memory_at))
    around = [*range(at + 1, min(at + 4, len(words))), *range(at - 1, max(at - 12, -1), -1)]
    is_of_speed = any(sense_at(words, i) in FASTER_OR_SLOWER | SPEED_TOPICS for i in (*between, *around[:1]))
    if is_of_speed or len(between) > (4 if at < memory_at else 10):
        return None
    senses = (Sense.DOWN if words[index].text in _SMALLER else sense(words[index].text) for index in around)
    direction = next((each for each in senses if each in (Sense.UP, Sense.DOWN, Sense.BETTER)), None)
    if memory_at < at and words[at - 1].text == "to" and words[at - 2].text != "up":  # "memory falls to 60%"
        return (lambda share: ratios.as_long(share / 100)) if is_percent else ratios.as_long
    if figure.sign:
        return ratios.more_time if figure.sign > 0 else ratios.less_time
    if direction is Sense.UP:
        return ratios.more_time if is_percent else ratios.as_long
    if direction:
        return ratios.less_time if is_percent else ratios.as_fast if figure.value >= 1 else ratios.as_long
    return ratios.as_long if not is_percent and text_at(words, at + 1) == "the" else None


def _between(old: Term, new: Term, caption: str) -> Ratio | None:
    """Of two amounts, with their units beside them or in the caption."""
    units = [_bytes(figure.text) or (_bytes(caption) if figure.unit == BARE else None) for figure in (old, new)]
    return ratios.between(old, new, units[0], units[1]) if units[0] and units[1] else None


def _bytes(text: str) -> FigureUnit | None:
    """As with a time, less is better."""
    found = BYTES.search(text)
    return SECONDS._replace(scale=1024 ** "kmgt".index(found[1].lower())) if found else None


def read_table(table: TextTable) -> Iterator[FoundClaim]:
    """Cells such as `12 -> 8 GB`, and columns for the two sides, where a heading, row or caption names memory."""
    context = table.context
    if not MEMORY.search(" ".join(chain([context.caption], table.header, *table.rows))):
        return
    found = columns(table)[: len(table.header)]
    labels = [c for c in found if c.holds == "label" and not (role(c.heading) or BYTES.search(c.heading))]
    amounts = [c for c in found if c not in labels and c.holds != "ratio"][:_MOST_COLUMNS]
    sides = [
        (old, new)
        for old, new in permutations(amounts, 2)
        if role(old.heading) < min(Role.NONE, role(new.heading)) and role(new.heading) >= Role.LIBRARY
    ]
    twins = [(old, new) for old, new in sides if without_roles(old.heading) == without_roles(new.heading)]
    compared = (twins or sides) + [(column, column) for column in amounts]
    for row in range(len(table.rows)):
        label = ", ".join(filter(None, (column.label(row) for column in labels)))
        for old, new in compared:
            said = f"{new.heading} {label} {context.caption}"
            if not MEMORY.search(said):
                continue
            if old is new:
                two = [word for word in tokens(new.cells[row]) if word.unit or word.text == "->"][:3]
                before, after = (two[0], two[2]) if len(two) == 3 and two[1].text == "->" else (None, None)
            else:
                before, after = old.figures[row], new.figures[row]
            is_timed = bool(old.unit or new.unit) and not (after and BYTES.search(after.text))
            if before and after and not is_timed and (ratio := _between(before, after, f"{after.text} {said}")):
                cells = ", ".join(dict.fromkeys(f"{column.heading} {column.cells[row]}" for column in (old, new)))
                excerpt = Excerpt(f"{label}: {cells}" if label else cells, (label, new.heading), context)
                baseline = None if old is new else baselines.between_labels(BYTES.sub("", old.heading), new.heading)
                shape = scope.labelled(_METRIC.sub("", label))
                yield FoundClaim(claim_from(excerpt, ratio, baseline=baseline, shape=shape, kind="memory"), context)
