"""Speed as the stated purpose, with no outcome: `perf: tile the loop`, or "this improves performance"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rules.claims.reading import FoundClaim, Words, speed_claim
from rules.description.assertions import is_about_something_else, is_housekeeping
from rules.description.passages import Sentence
from rules.patterns import lazy

_SPEED = (
    r"(?<!low[- ])(?<![\w-])(?:perf(?:ormance|s)?|speed|throughputs?|latency|bandwidth|[tg]flops|stalls"
    r"|(?<!memory )(?:overheads?|efficiency)|(?:run|kernel|execution|gpu|host|cpu|launch|step|decode|prefill) time)\b"
)
_CHANGES = (
    r"\b(?:(?:improv|boost|increas|enhanc|optimi[sz](?!er)|m[ai][xn]imi[sz]|restor|recover|reduc|eliminat|decreas"
    r"|regress|degrad|benefit|doubl|halv|bottleneck)\w*+|(?:gain|win|uplift|lower|cut|drop|hide|avoid|hurt|issue"
    r"|problem|bug|opt)s?|good|same|brings? back|better|best|higher"
    r"|less|poor|worse|falls(?! back)|fell|loss(?:es)?|fix(?:ed)?)\b"
)
_PURPOSE = lazy(
    r"\b(?:faster|quicker|slower|slow-?downs?|speed(?:s|ing)?[- ]?ups?|sped up|speeds? (?:\w++ ){1,2}up"
    r"|outperform\w*+|more performant|accelerat(?:es|ing)"
    r"|(?:less|(?:third|quarter|fraction) of the) time)\b"
    rf"|(?:{_CHANGES}|\b(?:fixes|resolves|tun(?:e[ds]?|ing))) (?:[\w./-]++ ){{0,4}}?{_SPEED}"
    rf"|{_SPEED}[- ](?:(?:is|was|has|been|also|\w+ly) )*+{_CHANGES}"
    r"|(?:^|(?<=[]:] ))optimi[sz]e[ds]?(?= (?!for ))|^\[?perf(?=[](:])"
    rf"|\bfor {_SPEED}(?=\W*+$|[,)]| (?:reason|in\b|on\b))",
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
_LONGEST_ITEM = 10
"""In words."""
_NOT_A_KERNEL = (
    r"(?:tests?|testing|bench\w*+|dashboards?|scripts?|plots?|docs?|documentation|readme|ci|skills?|agents|conda|docker"
    r"|deps)"
)
_OF_SOMETHING_ELSE = lazy(
    rf"[- ](?:(?:the|of|for|peak|gpu|local|unit|perf|optimi[sz]ation) )*+(?:{_NOT_A_KERNEL}|imports?|logg\w++|build"
    r"|wheels?|compil\w++|binary size|vram|mem(?:ory)?(?! (?:access|load|layout|bandw|cop)))\b"
    r"|(?<=ance|tion|perf|edup) (?:data|tables?|graphs?|columns?|numbers|results|reports?|pass|tools?|model"
    r"|stats|counters?|measurements?)\b",
    re.I,
)
"""What follows the word: "optimize imports", "speedup column"."""
_UPKEEP = lazy(rf"(?:(?!\b(?:and|with)\b|[,+]).)*\b{_NOT_A_KERNEL}\b(?!.*\band\b)|revert\b|.*memory opt", re.I)


def is_upkeep(title: str) -> bool:
    """Of a change to tests, benchmarks or docs, whose words about speed are not about itself."""
    purpose = _TITLE.search(title) or _PURPOSE.search(title)
    return is_housekeeping(title) or _UPKEEP.match(title, 0, purpose.end() if purpose else len(title)) is not None


def read_intent(sentences: Sequence[Sentence]) -> Iterator[FoundClaim]:
    """The first of these is the title. A short item of a list is one too: a squashed commit lists its parts."""
    in_upkeep = bool(sentences) and is_upkeep(sentences[0].text)
    for sentence in sentences:
        text = sentence.text
        is_item = sentence.listed and len(text.split()) <= _LONGEST_ITEM
        if (in_upkeep and not is_item) or (is_item and is_upkeep(text)):
            continue
        patterns = (_TITLE, _PURPOSE) if sentence.context is sentences[0].context else (_PURPOSE,)
        if any(_is_of_the_change(sentence, found) for pattern in patterns for found in pattern.finditer(text)):
            claim = speed_claim(None, Words(text, (text,), sentence.context))
            yield FoundClaim(replace(claim, kind="intent"), sentence.context)


def _is_of_the_change(sentence: Sentence, found: re.Match[str]) -> bool:
    text, lead = sentence.text, sentence.context.lead
    return not (_OF_SOMETHING_ELSE.match(text, found.end()) or is_about_something_else(text, *found.span(), lead))
