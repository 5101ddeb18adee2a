"""Speed as the stated purpose, with no outcome: `perf: tile the loop`, or "this improves performance"."""

import re
from collections.abc import Iterator, Sequence

from rules.claims.reading import FoundClaim, any_gain, no_worse
from rules.description.assertions import is_about_something_else, is_tooling
from rules.description.passages import Sentence
from rules.patterns import lazy

SPEED = (
    r"(?<![\w-])(?:perf(?:ormance|s)?|speed|throughputs?|(?<!low )latency|bandwidth|[tg]flops|stalls"
    r"|(?<!memory )(?:overheads?|efficiency)|(?:run|kernel|execution|gpu|host|cpu|launch|step|decode|prefill) time)\b"
)
CHANGES = (
    r"\b(?:(?:improv|boost|increas|enhanc|optimi[sz](?!er)|m[ai][xn]imi[sz]|restor|recover|reduc|eliminat|decreas"
    r"|regress|degrad|benefit|doubl|halv|bottleneck)\w*+|(?:gain|win|uplift|lower|cut|drop|hide|avoid|hurt|issue"
    r"|problem|bug|opt)s?|good|same|brings? back|better|best|higher"
    r"|less|poor|worse|falls(?! back)|fell|loss(?:es)?|fix(?:ed)?)\b"
)
_COMPARES = (
    r"\b(?:faster|quicker|slower|slow-?downs?|speed(?:s|ing)?[- ]?ups?|sped up|speeds? (?:\w++ ){1,2}up"
    r"|outperform\w*+|more performant|accelerat(?:es|ing)"
    r"|(?:less|(?:third|quarter|fraction) of the) time)\b"
)
_PURPOSE = lazy(
    rf"{_COMPARES}|(?:{CHANGES}|\b(?:fixes|resolves|tun(?:e[ds]?|ing))) (?:[\w./-]++ ){{0,4}}?{SPEED}"
    rf"|{SPEED}[- ](?>(?:(?:is|was|has|been|also|\w+ly) )*){CHANGES}"
    r"|(?:^|(?<=[]:] ))optimi[sz]e[ds]?(?= (?!for ))|^\[?perf(?=[](:])"
    rf"|\bfor {SPEED}(?=\W*+$|[,)]| (?:reason|in\b|on\b))",
    re.I,
)
"""A word that compares speeds, or a word for speed beside a word for a change."""
_TITLE = lazy(
    r"(?:^|(?<=[][(/,]))opt(?=[]:(),/!])|(?<![\w-])optimi[sz](?:e|es|ed|ing|ations?)\b"
    r"|\b(?:perf(?:ormance)?|(?<=for )speed|(?<=for )throughput)"
    r"(?=\.?$|[][:(),/!]| [(-]|[- ](?:tun|tweak|parity)| (?:for|of|on|in|when|with|and)\b)"
    r"|(?:^|(?<=[]:] ))(?:accelerate|(?:re)?tune|vectori[sz]e|add (?:\S++ ){0,4}fast[- ]?path)\b",
    re.I,
)
"""Words that say less in a body, which may only be telling how the code works."""
_ENDS_A_PHRASE = (
    r"\W*+$|[,;)]| \(| (?:is|was|are|were|has|of|on|in|at|by|for|with|when|as|to|from|and|but|over|due|\w+ed)\b"
)
_EFFECT = r"(?:chang|diff|impact|penalt|cost|neutral|hit\b|work\b)"
_OTHER_WORDS = (
    r"slow(?:s|ing)?(?![-\"]| path)|speed(?:s|ing)|latencies|performances|performant|fastest(?!-| dim)"
    r"|cheaper|expensive|costly|bottlenecks?"
    r"|inefficien\w++|efficiently|more (?:efficient|optimal|optimi[sz]ed)|to accelerate|kernel runtime|cpu-overhead"
    r"|(?:wast\w++|unnecessary|redundant) (?:\w++ )?(?:work|time|comput\w++|cycles|bandwidth)"
    r"|(?<!like to )optimi[sz]e(?= (?!for ))|optimi[sz]ations?(?=:| applied| for )"
)
_MENTION = lazy(
    # With its denial, since "no slowdown" is a claim.
    rf"(?:\bno (?:\w++ ){{0,3}}?)?(?:(?<!\d ){SPEED}(?={_ENDS_A_PHRASE}|[- ](?:{_EFFECT}|{CHANGES}))"
    rf"|{_COMPARES}|\b(?:{_OTHER_WORDS})\b)"
    rf"|\bwithin (?:\S++ ){{0,3}}noise|\b(?:no (?:measurable|noticeable)|negligible) {_EFFECT}",
    re.I,
)
"""Speed is spoken of. A word for it that only qualifies another, as in "perf logger", or is a unit, is left out."""
_NO_CHANGE = lazy(r"no |within |negligible |\w++[- ]neutral", re.I)
_OF_A_TEMPLATE = lazy(r"\S++(?: impact)?$|[\w ]++: (?:n/?a|none|no)\W*+$", re.I)
_IN_A_HEADLINE = lazy(
    r"(?<![\w-])optimi[sz](?:e|es|ed|ations?)\b(?! for )"
    r"|\b(?:add|use|enable)s? (?:an? |the )?fast\b(?![- ](?:math|mode))"
    rf"|{CHANGES} (?:[\w-]++ ){{0,2}}(?:parallelism|occupancy|utili[sz]ation|spill\w*+|bank conflicts)",
    re.I,
)
_NEAR = 48
_LONGEST_ITEM = 10
"""In words."""
_NOT_A_KERNEL = (
    r"(?:tests?|testing|bench\w*+|dashboards?|scripts?|plots?|docs?|documentation|readme|ci|skills?|agents|conda|docker"
    r"|deps)"
)
_OF_SOMETHING_ELSE = lazy(
    rf"[- ](?>(?:(?:the|of|for|peak|gpu|local|unit|perf|optimi[sz]ation) )*)(?:{_NOT_A_KERNEL}|imports?|logg\w++|build"
    r"|wheels?|compil\w++|binary size|vram|mem(?:ory)?(?! (?:access|load|layout|bandw|cop)))\b"
    r"|(?<=ance|tion|perf|edup) (?:data|tables?|graphs?|columns?|numbers|results|reports?|pass|tools?|model"
    r"|stats|counters?|measurements?)\b",
    re.I,
)
"""What follows the word: "optimize imports", "speedup column"."""
_CHORE_TAG = lazy(
    r"(?:docs?|ci|tests?|build|bench)(?:\([^()]*+\))?:|(?:\[\w++\] ?)?\[(?:docs?|ci|tests?|build)\]", re.I
)
_OF_TESTS_OR_DOCS = lazy(
    rf"(?:(?!\b(?:and|with)\b|[,+]).)*\b{_NOT_A_KERNEL}\b(?!.*\band\b)|revert\b|.*memory opt", re.I
)


def is_chore(title: str) -> bool:
    """Surely not a change to a kernel: it is tagged as in `docs:`, or speaks of a tool's time."""
    return _CHORE_TAG.match(title) is not None or is_tooling(title)


def is_maintenance(title: str) -> bool:
    """Of a change to tests, benchmarks or docs, whose words about speed are not about itself."""
    return is_tooling(title) or names_tests_or_docs(title)


def names_tests_or_docs(title: str) -> bool:
    """Not of a title that only speaks of a tool's time: its change may cost or save a kernel's too."""
    purpose = _TITLE.search(title) or _PURPOSE.search(title)
    return bool(_CHORE_TAG.match(title) or _OF_TESTS_OR_DOCS.match(title, 0, purpose.end() if purpose else len(title)))


def read_intent(sentences: Sequence[Sentence]) -> Iterator[FoundClaim]:
    """The first of these is the title."""
    for sentence in _about_the_product(sentences):
        patterns = (_TITLE, _PURPOSE) if sentence.context is sentences[0].context else (_PURPOSE,)
        if any(_is_of_the_change(sentence, found) for each in patterns for found in each.finditer(sentence.text)):
            yield any_gain(sentence, "intent")


def read_mentions(sentences: Sequence[Sentence]) -> Iterator[FoundClaim]:
    """Any mention of speed, for a description in which nothing else was found: a missed claim would pass."""
    for sentence in _about_the_product(sentences):
        is_headline = _is_item(sentence) or sentence.context is sentences[0].context
        patterns = (_MENTION, _IN_A_HEADLINE) if is_headline else (_MENTION,)
        found = (match for each in patterns for match in each.finditer(sentence.text))
        first = next((match for match in found if _may_be_of_the_change(sentence, match)), None)
        if not first or _OF_A_TEMPLATE.match(sentence.text):
            continue
        yield (
            no_worse(sentence, first[0])
            if _NO_CHANGE.match(sentence.text, first.start())
            else any_gain(sentence, "intent")
        )


def _is_item(sentence: Sentence) -> bool:
    """A short item of a list is like a title: a squashed commit lists its parts."""
    return sentence.listed and len(sentence.text.split()) <= _LONGEST_ITEM


def _about_the_product(sentences: Sequence[Sentence]) -> Iterator[Sentence]:
    in_maintenance = bool(sentences) and is_maintenance(sentences[0].text)
    return (each for each in sentences if not (is_maintenance(each.text) if _is_item(each) else in_maintenance))


def _is_of_the_change(sentence: Sentence, found: re.Match[str]) -> bool:
    text, lead = sentence.text, sentence.context.lead
    return not (_OF_SOMETHING_ELSE.match(text, found.end()) or is_about_something_else(text, *found.span(), lead))


def _may_be_of_the_change(sentence: Sentence, found: re.Match[str]) -> bool:
    """Only the words near it can rule it out, and not the pull request that it cites: that may be what is fixed."""
    before, rest = sentence.text[: found.start()][-_NEAR:], sentence.text[found.start() : found.end() + _NEAR]
    is_elsewhere = is_about_something_else(before + rest, len(before), len(before + rest), sentence.context.lead)
    return not (is_elsewhere or _OF_SOMETHING_ELSE.match(sentence.text, found.end()))
