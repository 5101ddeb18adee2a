"""Speed claims that are made in words: no regression, wins, and "faster"."""

import re
from collections.abc import Iterator, Sequence

from rules.claims.figures.vocabulary import Sense, topic_of, topic_under
from rules.claims.reading import FoundClaim, any_gain, no_worse
from rules.description.passages import Sentence
from rules.patterns import lazy

_SPEED = r"(?:perf(?:ormance)?|speed|throughput|latency|timings?|runtime(?! behavio)|kernel time|tflops)"
_ANY = (
    r"(?:(?:any|a|an|the|measurable|noticeable|significant|observable|meaningful|real|obvious|notable|visible) ){0,2}"
)
_NO_REGRESSION = lazy(
    rf"\b(?:no|zero|0|without|never|(?:not|n't) (?:introduce|cause|show|see|observe|incur|add)s?) {_ANY}"
    rf"(?:(?P<speed>{_SPEED}[ -](?:regress\w*+|impact|loss|change|degradation|drop|penalty|cost|difference|hit"
    r"|overhead)"
    rf"|slow-?downs?|(?:impact|effect|change|regressions?|difference|loss) (?:on|in|to) (?:the )?{_SPEED})"
    r"|regress(?:ions?|es)\b(?! test))"
    rf"|(?P<steady>\b{_SPEED}(?: (?:on|for|at|of) (?:[^\s,;]++ ){{1,5}}?(?:is|are|stays?|remains?)"
    rf"| \([^()]{{1,60}}+\))?"
    r"(?: is| are| stays?| remains?|:)? (?:\w+ly )?"
    r"(?:unchanged|unaffected|neutral|the same|identical|on par|flat"
    r"|within (?:\S++ )?noise|within [±~]?[0-3][.\d]*+%)"
    rf"|\b{_SPEED}-neutral|\b(?:the|and|with) same {_SPEED}\b(?! \w)|\b(?:not|never|no) slower\b"
    rf"|(?:not|n't) (?:affect|hurt|impact|regress|change) {_SPEED}|\b{_SPEED} (?:did|does)(?: not|n't) regress)",
    re.I,
)
_ON_PAR = lazy(
    r"\b(?:on (?:a )?par|at parity) with\b"
    r"|\bas fast as\b(?! possible)(?<![x×] as fast as)(?<!times as fast as)(?<!twice as fast as)",
    re.I,
)
_OF_TESTS = lazy(
    r"\b(?:tests?|suites?|pass(?:es|ed|ing)?|accuracy|correctness|ci|functional|memory|numeric\w*+)\b", re.I
)
_WINS = lazy(
    r"\b(?:wins?|won|faster (?:on|in)) (?:on |in |all )?(\d{1,4})(?:/| of | out of )(\d{1,4})\b"
    r"|\b(\d{1,4})/(\d{1,4}) (?:\w++ )?wins\b",
    re.I,
)
_DEGREE = (
    r"(?:(?:now|also|much|significantly|slightly|noticeably|substantially|considerably|consistently|measurably|a bit"
    r"|a lot|way|even) ){0,2}"
)
_AMOUNT = r"~?\d[\d.]*+(?: ?(?:-|–|to) ?\d[\d.]*+)? ?(?:[nuµm]s\b|(?:extra|more) [tg]flops)"
_FASTER = lazy(
    rf"\b(?:(?:is|are|runs?|it's|gets?) {_DEGREE}faster\b|(?:makes|making) (?:[\w-]++ ){{1,4}}faster\b"
    r"|(?:significant|substantial|large|big|noticeable|measurable) (?:speed-?ups?|performance (?:gain|improvement))"
    rf"|(?:sav(?:es|ed|ing)|shaves|(?:faster|improve[sd]|(?:time|latency)(?: \w++)?) by) (?:about |around )?{_AMOUNT}"
    rf"|(?:reduced|drops|dropped|down) to (?:about |under |less than )?{_AMOUNT}"
    rf"|{_AMOUNT}(?:(?<=flops)| (?:faster|reduction|improvement|saved|savings?)\b))",
    re.I,
)
"""An outcome with no ratio. A purpose, such as "speed up the scan" or "for better performance", is none."""


def read_no_regression(sentence: Sentence, about_speed: bool) -> Iterator[FoundClaim]:
    text, context = sentence.text, sentence.context
    if (found := _ON_PAR.search(text)) and sentence.asserts(found) and topic_of(text) is not Sense.OTHER:
        reading = no_worse(sentence, sentence.clause(found), "unstated")
        if topic_of(text) or "fast" in found[0] or reading.claim.against == "other":
            yield reading
    elif (found := _NO_REGRESSION.search(text)) and sentence.asserts(found):
        if topic := topic_of(text) or topic_under(context):
            is_implied = topic is not Sense.OTHER and not _OF_TESTS.search(text)
        else:
            is_implied = (about_speed or len(text) < 60) and not _OF_TESTS.search(f"{text} {context.caption}")
        if found["speed"] or found["steady"] or is_implied:
            yield no_worse(sentence, sentence.clause(found))


def read_wins(sentence: Sentence) -> Iterator[FoundClaim]:
    if (found := _WINS.search(sentence.text)) and sentence.asserts(found):
        won, total = (int(count) for count in found.groups() if count)
        of_shapes = re.match(r" (?:\w++ )?(?:shapes|sizes|cases|configs)", sentence.text[found.end() :])
        if total / 2 < won <= total:
            yield any_gain(sentence, "speed", "worst" if won == total and of_shapes else "unstated")


def read_faster(sentences: Sequence[Sentence]) -> Iterator[FoundClaim]:
    for sentence in sentences:
        if (found := _FASTER.search(sentence.text)) and sentence.asserts(found):
            yield any_gain(sentence, "speed")
