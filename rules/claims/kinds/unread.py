"""A fallback: comparisons that no other reader read, and that are not clearly of something else.

It asks only whether figures are compared, never which way or by how much, so it can be much less choosy than they are.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise

from rules.claims.comparisons.clues import clues_at
from rules.claims.comparisons.columns import Column, columns
from rules.claims.figures import ratios
from rules.claims.figures.gpus import starts_with_gpu, without_gpus
from rules.claims.figures.roles import Role, role
from rules.claims.figures.tokens import Term, tokens_if_figures, with_digits
from rules.claims.figures.vocabulary import DIRECTIONS, FASTER_OR_SLOWER, SPEED_TOPICS, Sense, senses, topic_of
from rules.claims.kinds.memory import BYTES, MEMORY
from rules.claims.reading import FoundClaim, unread_claim
from rules.description.assertions import is_about_something_else, is_old_slowdown, is_tooling
from rules.description.parse import Description
from rules.description.passages import LONGEST, Context, Passage, Sentence, TextTable
from rules.patterns import lazy

_MOST_RESTATED = 100
_LONGEST_CAPTION = 160
_NEAR = 32
_WIDEST_HEADER = 12
"""In words."""
_GAIN_OR_COST = DIRECTIONS - {Sense.UP, Sense.DOWN}
_CONTRAST = lazy(
    r"->|→|=>|\b(?:vs|versus|than|compared|against|instead of|before|after|was|now|from|down to|up to)\b", re.I
)
_COMPARES = lazy(r"->|→|\b(?:vs|versus|compared|instead of|rather than)\b", re.I)
_OF_A_SETTING = lazy(
    r"timeout|interval|sleep|delay|heartbeat|poll|warm-?up|budget|backoff|deadline|threshold|datasheet|vendor",
    re.I,
)
_PROGRESS_BAR = "%|"
_TEST_RUNNER = lazy(r"\[ *+(?:OK|FAILED|SKIPPED|[-=]++) *+\]")
_TEST_LOG = lazy(r"\bpass(?:ed|ing)\b|\bms total\b")
_DECIMAL = lazy(r"(?<![\w.])\d++\.\d++(?![\w.])")
_COUNT = lazy(r"\d++ ?[x×]")
_CAPTION = lazy(r"(?:\w++ )?(?:perf(?:ormance)?|speed|benchmarks?|latency|throughput)\b(?!.{40})", re.I)
_BRACKETED = lazy(r"[(\[]([\d.]++)[)\]]")
_BOTH_SIDES = lazy(
    r"(?<![a-z])(?:before|old|main|master|base(?:line)?)(?![a-z]).*(?<![a-z])(?:after|new|pr|ours|head)(?![a-z])", re.I
)
_NUMBERS = lazy(r"(?<![\w.])\d[\d.]*+[ \t,;|]++\d[\d.]*+[ \t|]*+$")
_TIMED = lazy(r"\d ?[nuµm]s\b|_[nuµm]s\W++\d")
_PICTURE = lazy(r"!\[[^\[\]]*+\]|<img\b[^<>]*+>", re.I)
_ADDRESS = lazy(r"https?://\S++")
_OF_A_BENCHMARK = lazy(r"(?<![a-z])(?:speed|perf(?!orm(?!ance)|ect)|benchmark|latency|throughput|tflops)", re.I)


def read_unread(passages: Sequence[Passage], found: Sequence[FoundClaim]) -> Iterator[FoundClaim]:
    """`found` are the claims of speed and memory."""
    texts = {each.claim.text for each in found}
    with_data = {each.context.paragraph for each in found if each.is_data or each.claim.kind == "memory"}
    known = [each.ratio for each in found if each.ratio][:_MOST_RESTATED]
    for passage in passages:
        if isinstance(passage, TextTable):
            compares = passage.context.paragraph not in with_data and _table_compares(passage, bool(with_data))
        else:
            compares = passage.text not in texts and _sentence_compares(passage, known)
        if compares:
            yield _unread(passage)


def read_any_figure(passages: Sequence[Passage], description: Description) -> Iterator[FoundClaim]:
    """Any figure of speed at all, pasted output and plots. For a description in which nothing else was found."""
    passages = [each for each in passages if _PROGRESS_BAR not in _text_of(each)]
    yield from (_unread(passage) for passage in passages if _has_a_timing(passage))
    yield from (_unread(each) for each in passages if isinstance(each, Sentence) and _has_a_loose_figure(each))
    below = dropwhile(lambda each: not (isinstance(each, Sentence) and _CAPTION.match(each.text)), passages)
    yield from (_unread(each) for each in below if len(_DECIMAL.findall(_text_of(each))) > 1)
    for block in description.blocks():
        for one, other in pairwise(line.strip()[:LONGEST] for line in f"{block}\n".split("\n")):
            two = f"{one}; {other}"
            is_table = _BOTH_SIDES.search(one) and _NUMBERS.search(other) and len(one.split()) <= _WIDEST_HEADER
            if (is_table or (_BOTH_SIDES.search(two) and _TIMED.search(two))) and not is_tooling(two):
                yield unread_claim(two, Context())
    markdown = description.markdown
    for picture in _PICTURE.finditer(markdown):
        caption = markdown[max(picture.start() - _LONGEST_CAPTION, 0) : picture.start()]
        if _OF_A_BENCHMARK.search(caption + _ADDRESS.sub("", picture[0])) and not is_tooling(caption):
            yield unread_claim("A picture of a benchmark's results", Context())


def _has_a_timing(passage: Passage) -> bool:
    if isinstance(passage, TextTable):
        return not is_tooling(passage.context.lead) and _holds_a_timing(columns(passage))
    text = _BRACKETED.sub(r"\1", without_gpus(passage.text))

    def is_measured(figure: Term) -> bool:
        near = _around(text, figure)
        is_of_a_test = figure.dimension == "time" and (_TEST_LOG.search(near) or _TEST_RUNNER.search(text))
        return not (is_of_a_test or _OF_A_SETTING.search(near))

    first = next(filter(is_measured, filter(_is_timing, tokens_if_figures(text))), None)
    return first is not None and not is_about_something_else(text, first.start, first.end, passage.context.lead)


def _around(text: str, figure: Term) -> str:
    """A word that is further off says nothing of the figure."""
    return text[max(figure.start - _NEAR, 0) : figure.end + _NEAR]


def _has_a_loose_figure(sentence: Sentence) -> bool:
    """A ratio in a sentence about speed, or about a gain or a cost and nothing else."""
    text, lead = sentence.text, sentence.context.lead
    words = tokens_if_figures(text)
    named = senses(words, 0, len(words))

    def is_of_speed(at: int, figure: Term) -> bool:
        if _OF_A_SETTING.search(_around(text, figure)) or (_COUNT.match(figure.text) and not named & DIRECTIONS):
            return False
        views = (named, senses(words, at - 4, at + 5))
        is_a_gain = any((figure.sign > 0 or view & _GAIN_OR_COST) and Sense.OTHER not in view for view in views)
        return is_a_gain or not named.isdisjoint(SPEED_TOPICS)

    figures = (word for at, word in enumerate(words) if word.is_ratio and is_of_speed(at, word))
    return any(not is_about_something_else(text, figure.start, figure.end, lead) for figure in figures)


def _is_timing(word: Term) -> bool:
    """Whole seconds are seldom a kernel's."""
    return word.unit is not None and (word.dimension == "rate" or (word.dimension == "time" and word.unit.scale < 1))


def _sentence_compares(sentence: Sentence, known: Sequence[ratios.Ratio]) -> bool:
    text = with_digits(sentence.text)
    words = tokens_if_figures(text)
    has_clues = senses(words, 0, len(words))
    figures = [
        word
        for at, word in enumerate(words if has_clues else ())
        if word.is_ratio and _is_of_speed(words, at) and not any(ratios.restates(word, ratio) for ratio in known)
    ]
    timings = [word for word in words if _is_timing(word)]
    has_two_alike = len(timings) > len({word.dimension for word in timings})
    if has_two_alike and _CONTRAST.search(text) and not (_OF_A_SETTING.search(text) or _PROGRESS_BAR in text):
        figures.append(timings[0])
    if words and MEMORY.search(text) and _COMPARES.search(text):
        figures += [word for word in words if word.dimension == "other" and BYTES.search(word.text)][1:2]
    if known:  # beside a claim, how slow the old code was is only its reason
        figures = [word for word in figures if not is_old_slowdown(text[: word.start], text, sentence.context.heading)]
    return any(not is_about_something_else(text, word.start, word.end, sentence.context.lead) for word in figures)


def _is_of_speed(words: Sequence[Term], at: int) -> bool:
    clues = clues_at(words, at)
    if clues.direction in FASTER_OR_SLOWER or (clues.direction is Sense.BETTER and not clues.topic):
        return True
    return (
        clues.topic in SPEED_TOPICS and bool(clues.direction or words[at].sign) and not starts_with_gpu(words, at + 1)
    )


def _table_compares(table: TextTable, others_were_read: bool) -> bool:
    """A table of timings with no ratios may be the other half of one that was read."""
    caption = table.context.caption
    if is_tooling(f"{caption} {' '.join(table.header)}"):
        return False
    found = columns(table)
    labels = (*table.header, *(cell for column in found if column.holds == "label" for cell in column.cells[:64]))
    has_sides = any(role(label) < Role.NONE for label in labels)
    has_ratios = any(c.holds in ("ratio", "pair") and topic_of(c.heading) in SPEED_TOPICS for c in found)
    numeric = [c for c in found if c.holds in ("measure", "number") and role(c.heading)]
    times_a_baseline = has_sides and not others_were_read and _holds_a_timing(found)
    return has_ratios or times_a_baseline or (len(numeric) > 1 and topic_of(caption) is not Sense.OTHER)


def _holds_a_timing(found: Sequence[Column]) -> bool:
    return any(figure and _is_timing(figure) for column in found for figure in column.figures)


def _text_of(passage: Passage) -> str:
    if isinstance(passage, Sentence):
        return passage.text
    return "; ".join(" | ".join(row) for row in (passage.header, passage.rows[0]))[:LONGEST]


def _unread(passage: Passage) -> FoundClaim:
    return unread_claim(_text_of(passage), passage.context)
