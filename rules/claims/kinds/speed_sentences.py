"""The speed claims of one sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from rules.claims import baselines, scope
from rules.claims.baselines import Baseline
from rules.claims.comparisons.multipliers import StatedRatio, Surroundings, figures, moved_from
from rules.claims.comparisons.pairs import FigurePair, pairs
from rules.claims.figures import ratios
from rules.claims.figures.ratios import Ratio
from rules.claims.figures.roles import Role, role
from rules.claims.figures.tokens import SECONDS, Term, texts, tokens, tokens_if_figures, with_digits
from rules.claims.figures.vocabulary import LOWER_IS_BETTER, Sense, counted_metric
from rules.claims.reading import Excerpt, FoundClaim, claim_from
from rules.description.assertions import NAMES_A_TOOL, is_abandoned, is_asserted, is_of_the_problem, is_old_slowdown
from rules.description.passages import Sentence
from rules.patterns import lazy

_A_SETTING = lazy(
    r"(?<![a-z])(?:interval|heartbeat|period|sleep|delay|rep|warm-?up|budget|limit|threshold|timeout|poll\w*+)"
    r"(?![a-z])",
    re.I,
)
_LIMITS = {"peak", "roofline", "theoretical", "floor", "ceiling", "sol"}
_SUBJECT = lazy(r"(?:^|[,;:] )([\w. -]{1,40}?) (?:is|was|runs) (?:\w++ )?$")
_PROSE = lazy(r"\b(?:from|the|is|are|was|go(?:es)?|went|now|about|we|it|takes?|\w{3,}ed)\b", re.I)
_HAS_ITS_OWN_VERB = lazy(r"faster|slower|speed|improv|reduc|lower|higher", re.I)
_OF_THE_OLD_CODE = lazy(
    r"(?:before this \w++|(?:before|previously)(?: \([^()]*+\) ?)?[:,])(?>(?:(?!after|now|new|this).)*)", re.I
)
_LISTED_SIZES = lazy(r"= ?\d++k?(?>(?:/\d++k?)+)", re.I)
_SEPARATORS = (";", "--", "—", ",", "and", "but", "while", "/", "|", "(")


@dataclass
class _Comparison:
    """A pair of figures, a ratio, or both, from token `first` to token `last`."""

    first: int
    last: int
    ends: ratios.Ends
    pair: FigurePair | None = None
    miscalculated: str | None = None
    is_moved: bool = False
    """The second of `0.7x -> 0.9x`: both are ratios to some third thing."""
    is_list: bool = False


def read_speed(sentence: Sentence, setting: Surroundings) -> tuple[list[FoundClaim], Surroundings]:
    """The claims, and the surroundings that the sentence leaves for the next."""
    text, context = with_digits(sentence.text), sentence.context
    time_ratios = setting.time_ratios or bool(LOWER_IS_BETTER.search(text))
    in_problem = is_of_the_problem(text, setting.in_problem and not sentence.listed)
    setting = replace(setting, time_ratios=time_ratios, in_problem=in_problem)
    if not (words := tokens_if_figures(text)):
        return [], setting
    paired = [pair for pair in pairs(text, words, setting.unit, context.lead) if _is_speed(text, words, pair, setting)]
    if paired:
        setting = replace(setting, unit=paired[-1].unit)
    found = _merged(words, paired, list(figures(words, setting)))
    return list(_in_clauses(found, text, sentence, in_problem)) if found else [], setting


def _in_clauses(found: Sequence[_Comparison], text: str, sentence: Sentence, in_problem: bool) -> Iterator[FoundClaim]:
    """Each figure, with the words about it."""
    words, context = tokens(text), sentence.context
    cuts = [0, *(_boundary(words, one.last, other.first) for one, other in pairwise(found)), len(text)]
    opening, closing = text[: words[found[0].first].start], text[words[found[-1].last].end :]
    items = [_listed_shape(text[start : words[each.first].start]) for each, start in zip(found, cuts, strict=False)]
    # "relu 64x64 +5%, gelu 64x64 +9%" is a listing, though it stands in a sentence.
    has_parts = len({item.part for item in items if item}) > 1
    baseline = None
    for each, item, (start, end) in zip(found, items, pairwise(cuts), strict=True):
        begins, stops = words[each.first].start, words[each.last].end
        is_before = not each.pair and _OF_THE_OLD_CODE.fullmatch(text, 0, begins)
        if is_before or not is_asserted(text, begins, stops, context.lead) or is_abandoned(text, begins):
            continue
        own, before, after = text[start:end], text[start:begins], text[stops:end]
        near = [own, opening, closing if _shares_closing(closing, after, each) else ""]
        if each.is_list:
            near = [_LISTED_SIZES.sub("", piece) for piece in near]
        # "2x faster than cuBLAS at M=8, and 3x at M=16"
        is_listed = not (each.pair or _HAS_ITS_OWN_VERB.search(own))
        baseline = baselines.baseline_in(own) or (baseline if is_listed else None)
        shape = item if has_parts else None
        if each.pair and sentence.listed and before == opening and scope.shape_in(own) == scope.shape_in(before):
            shape = _labelled(before)
        for reading in _readings(each, Excerpt(sentence.text, near, context), before, baseline, shape):
            is_loss = (reading.claim.ratio or 1) < 1
            if not (is_loss and (in_problem or is_old_slowdown(before, text, context.lead, context.heading))):
                yield replace(reading, in_prose=not sentence.listed, ending=re.split(r"[,;(]", after)[0])


def _labelled(before: str) -> scope.Shape | None:
    return scope.labelled(before) if len(before.split()) <= 5 and not _PROSE.search(before) else None


def _listed_shape(before: str) -> scope.Shape | None:
    """One name and then sizes."""
    label = re.split(r"[:;—]|--", before.rstrip(": "))[-1].strip(" ,")
    shape = _labelled(label)
    return shape if shape and shape.part == label.partition(" ")[0] else None


def _shares_closing(closing: str, own_ending: str, found: _Comparison) -> bool:
    """In "1.2x and 1.5x faster than X on an H100" the end of the sentence is about both figures."""
    has_its_own = len(own_ending.split()) > 2 or "(" in own_ending
    return not (found.pair or has_its_own or scope.shape_in(closing).written)


def _is_speed(text: str, words: Sequence[Term], pair: FigurePair, setting: Surroundings) -> bool:
    """Whole seconds are seldom a kernel's: they are timeouts, builds and test runs, unless the words say otherwise."""
    if words[pair.last].dimension == "percent":
        return True
    if any(word.text in _LIMITS for word in words[pair.last - 2 : pair.last + 2] if word.start > words[pair.first].end):
        return False
    if pair.unit.dimension != "time":
        return True
    if pair.unit.scale < 1 or pair.unit is SECONDS:
        return not _A_SETTING.search(text[max(words[pair.first].start - 40, 0) : words[pair.first].start])
    return not _is_of_tools(text) and setting.topic is not Sense.OTHER


@lru_cache(maxsize=8)
def _is_of_tools(text: str) -> bool:
    return bool(NAMES_A_TOOL.search(text) or _A_SETTING.search(text))


def _merged(words: Sequence[Term], paired: Sequence[FigurePair], stated: Sequence[StatedRatio]) -> list[_Comparison]:
    """A pair and the ratio that the author worked out from it are one claim, as exact as the better of the two."""
    found = [
        _Comparison(p.first, p.last, ratios.listed((p.ratio, *p.others)) if p.others else [(p.ratio, None)], p)
        for p in paired
    ]
    for figure in stated:
        word = words[figure.at]
        ends = ratios.ends(word, figure.formula)
        near = [each for each in found if each.first - 16 <= figure.at <= each.last + 12 and word.last is None]
        same = next((each for each in near if ends and _is_same(each, words, figure.at, ends[0][0])), None)
        # In "2x faster (e.g. 38 -> 20 us at M=1)" the multiplier is of more than that shape.
        if same and {"e.g", "example"}.isdisjoint(texts(words, figure.at, same.first)):
            same.first, same.last = min(same.first, figure.at), max(same.last, figure.at)
            if word.dimension == "times" and ends[0][0].refines(same.ends[0][0]):
                same.ends = ends
        elif ends:
            for each in near:
                if each.pair and 0 < figure.at - each.last <= 2 and _stands_in_brackets(words, figure.at):
                    each.miscalculated = word.text
            found.append(_Comparison(figure.at, figure.at, ends, is_moved=bool(moved_from(words, figure.at))))
    for each in found:
        each.is_list = any(word.others for word in words[each.first : each.last + 1])
    return sorted(found, key=lambda each: each.first)


def _stands_in_brackets(words: Sequence[Term], at: int) -> bool:
    """Whether a figure stands alone in brackets, so that it can only be about what comes just before."""
    rest = [text for text in texts(words, at + 1, at + 3) if text not in ("faster", "slower", "speedup")]
    return words[at - 1].text == "(" and rest[:1] == [")"]


def _is_same(known: _Comparison, words: Sequence[Term], at: int, ratio: Ratio) -> bool:
    """The ratio of a pair, or the second form of a ratio: "0.8x the time (1.25x faster)"."""
    if known.pair:
        return ratios.restates(words[at], known.pair.ratio)
    is_reworded = at - known.last <= 5 and words[at].text != words[known.first].text
    return is_reworded and abs(ratio.value / known.ends[0][0].value - 1) < 0.002


def _boundary(words: Sequence[Term], last: int, first: int) -> int:
    """Where the words about one figure end and those about the next begin."""
    gap = range(first - 1, last, -1)
    for separator in _SEPARATORS:
        if (at := next((index for index in gap if words[index].text == separator), None)) is not None:
            both_in_brackets = separator == "(" and words[last + 1].text == ")"
            return words[last + 1].end if both_in_brackets else words[at].start
    return words[first].start if gap and words[last + 1].text in ("on", "at", "for", "in", "@") else words[last].end


def _readings(
    found: _Comparison, excerpt: Excerpt, before: str, baseline: Baseline | None, shape: scope.Shape | None
) -> Iterator[FoundClaim]:
    pair, own = found.pair, excerpt.near[0]
    if pair and not baselines.knob_in(own):
        between = baselines.between_labels(pair.old_label, pair.new_label)
        baseline = between if between.knob or role(pair.old_label) < 0 else baseline
    subject = _SUBJECT.search(before)
    if subject and not baseline and role(subject[1]) is Role.REFERENCE:  # "cuBLAS is 2x slower"
        baseline = baselines.named(subject[1])
    if found.is_moved and not (baseline and baseline.against == "other"):
        baseline = Baseline("other", (excerpt.nearest(baselines.baseline_in) or Baseline()).written)
    for ratio, end in found.ends:
        over = end or scope.over_in(" ".join(before.split()[-8:]))
        if over == "unstated":
            over = scope.over_in(own[len(before) :][:60])
        if (over == "unstated" or found.is_list) and scope.over_in(excerpt.near[1]) == "geomean":
            over = "geomean"
        if over == "best" and ratio.value < 1 and not end and not re.search(r"\bbest\b", before, re.I):
            over = "worst"  # "up to 5% slower"
        claim = claim_from(excerpt, ratio, over, baseline, shape, counted_metric(own))
        of_pass = excerpt.nearest(scope.pass_in)
        yield FoundClaim(claim, excerpt.context, ratio, pair is not None, found.miscalculated, of_pass=of_pass)
