"""Speed claims that are made in words: no regression, wins, and "faster"."""

import re
from collections.abc import Iterator

from rules.claims.figures import ratios
from rules.claims.figures.vocabulary import Sense, topic_of
from rules.claims.reading import FoundClaim, Words, speed_claim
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
_LEVEL = lazy(
    r"\b(?:on (?:a )?par|at parity) with\b"
    r"|\bas fast as\b(?! possible)(?<![x×] as fast as)(?<!times as fast as)(?<!twice as fast as)",
    re.I,
)
_OF_TESTS = lazy(
    r"\b(?:tests?|suites?|pass(?:es|ed|ing)?|accuracy|correctness|ci|functional|memory|numeric\w*+)\b", re.I
)
_WINS = lazy(
    r"\b(?:wins?|won|faster (?:on|in)) (?:on |in |all )?(?P<won>\d{1,4})(?:/| of | out of )(?P<of>\d{1,4})\b"
    r"|\b(?P<won_>\d{1,4})/(?P<of_>\d{1,4}) (?:\w++ )?wins\b",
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


def no_regression(sentence: Sentence, about_speed: bool) -> Iterator[FoundClaim]:
    text, context = sentence.text, sentence.context
    if (found := _LEVEL.search(text)) and sentence.asserts(found) and topic_of(text) is not Sense.OTHER:
        claim = speed_claim(ratios.EVEN, Words(text, (sentence.clause(found),), context))
        if topic_of(text) or "fast" in found[0] or claim.against == "other":
            yield FoundClaim(claim, context, ratios.EVEN)
    elif (found := _NO_REGRESSION.search(text)) and sentence.asserts(found):
        topic = topic_of(text) or topic_of(context.lead) or topic_of(context.heading)
        implied = (
            topic is not Sense.OTHER
            and (topic or (about_speed or len(text) < 60))
            and not _OF_TESTS.search(text if topic else f"{text} {context.lead} {context.heading}")
        )
        if found["speed"] or found["steady"] or implied:
            clause = sentence.clause(found)
            yield FoundClaim(speed_claim(ratios.EVEN, Words(text, (clause,), context), "worst"), context, ratios.EVEN)


def wins(sentence: Sentence) -> Iterator[FoundClaim]:
    text, context = sentence.text, sentence.context
    if (found := _WINS.search(text)) and sentence.asserts(found):
        won, of = int(found["won"] or found["won_"]), int(found["of"] or found["of_"])
        everywhere = won == of and re.match(r" (?:\w++ )?(?:shapes|sizes|cases|configs)", text[found.end() :])
        if of / 2 < won <= of:
            yield FoundClaim(
                speed_claim(None, Words(text, (text,), context), "worst" if everywhere else "unstated"), context
            )


def merely_faster(sentence: Sentence) -> Iterator[FoundClaim]:
    if (found := _FASTER.search(sentence.text)) and sentence.asserts(found):
        yield FoundClaim(speed_claim(None, Words(sentence.text, (sentence.text,), sentence.context)), sentence.context)
