"""Speed as the stated purpose, with no outcome: `perf: tile the loop`, or "this improves performance"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rules.claims.reading import FoundClaim, Words, speed_claim
from rules.description.assertions import is_about_something_else, is_housekeeping
from rules.description.passages import Sentence

_SPEED = r"(?:perf(?:ormance)?|speed|throughput|latency|bandwidth|[tg]flops|(?<!memory )efficiency)"
_COST = r"(?:latency|overheads?|(?:run|kernel|execution|gpu|host|cpu|launch|step|decode|prefill) time)"
_SOME = r"(?:[\w./-]++ ){0,4}?"
_PURPOSE = re.compile(
    r"\b(?:faster|quicker|speed(?:s|ing)?[- ]?ups?|sped up|speeds? (?:\w++ ){1,2}up|outperform\w*+|more performant"
    r"|accelerat(?:es|ing)|(?:less|(?:third|quarter|fraction) of the) time|beats (?:the )?(?:old|main|base\w*+)"
    rf"|(?:improv|boost|increas|enhanc|optimi[sz]|maximi[sz]|restor|recover|better|higher|best)\w*+ {_SOME}{_SPEED}"
    rf"|(?:(?:reduc|minimi[sz]|eliminat)(?:e|es|ed|ing)|lowers?|cut(?:s|ting)?|less|hide|avoid) {_SOME}{_COST}"
    rf"|{_SPEED} (?:is |was |has |also )*+(?:improv|gain|boost|win|optimi[sz]|uplift|increas|benefit|better|doubl)\w*+"
    rf"|{_COST} (?:is |was )?(?:reduc|improv|drop|lower|halve|fall|fell|decreas)\w*+"
    rf"|(?:fix|resolv|address|avoid|alleviat|mitigat)\w*+ {_SOME}"
    rf"(?:{_SPEED} (?:regress|issue|drop|degrad|bug|penalt|hit)\w*+|slow-?down))\b|^perf(?=[(:])",
    re.I,
)
_TITLE = re.compile(
    r"(?:^|(?<=[][(/,]))opt(?=[]:(),/!])|(?<![\w-])optimi[sz](?:e|es|ed|ing|ations?)\b"
    r"|\b(?:perf(?:ormance)?|(?<=for )speed|(?<=for )throughput)"
    r"(?=\.?$|[][:(),/!]| \(| (?:for|of|on|in|when|with|and)\b"
    r"|[- ](?:parity|tun|regress|issue|problem|enhanc|fix|tweak|gap))"
    r"|(?:^|(?<=[]:] ))(?:accelerate|(?:re)?tune|vectori[sz]e|add (?:\S++ ){0,4}fast[- ]?path)\b",
    re.I,
)
"""Words that say less in a body, which may only be telling how the code works."""
_TAGGED = re.compile(r"\[perf\]|optimi[sz]e(?= )|fix perf\b", re.I)
_LONGEST_ITEM = 10
"""In words."""
_NOT_A_KERNEL = (
    r"(?:tests?|testing|bench\w*+|dashboards?|scripts?|plots?|docs?|documentation|readme|ci|skills?|agents|conda|docker"
    r"|deps)"
)
_OF_SOMETHING_ELSE = re.compile(
    rf"[- ](?:(?:the|of|for|peak|gpu|local|unit) )*+(?:{_NOT_A_KERNEL}|imports?|logging|build|wheels?|compil\w++"
    r"|binary size|vram|mem(?:ory)?(?! (?:access|load|layout|bandw|cop)))\b"
    r"|(?<=ance|tion|perf|edup) (?:data|tables?|graphs?|columns?|numbers|results|reports?|pass|tools?|model)\b",
    re.I,
)
"""What follows the word: "optimize imports", "speedup column"."""
_UPKEEP = re.compile(rf"(?:(?!\b(?:and|with)\b|[,+]).)*\b{_NOT_A_KERNEL}\b(?!.*\band\b)|revert\b|.*memory opt", re.I)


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
        is_title = sentence.context is sentences[0].context
        as_title = _TITLE.search(text) if is_title else is_item and _TAGGED.match(text)
        found = as_title or _PURPOSE.search(text)
        if not found or _OF_SOMETHING_ELSE.match(text, found.end()):
            continue
        if not is_about_something_else(text, found.start(), found.end(), sentence.context.lead):
            claim = speed_claim(None, Words(text, (text,), sentence.context))
            yield FoundClaim(replace(claim, kind="intent"), sentence.context)
