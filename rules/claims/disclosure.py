"""Whether a description admits that the change makes something slower."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from rules.claims.claim import Claim
from rules.claims.reading import Words, speed_claim
from rules.description.assertions import is_asserted
from rules.description.parse import parse
from rules.description.passages import Sentence

_SLOWDOWN = re.compile(
    r"\b(?:slower|slow-?downs?|slows?(?: \w++){0,3} down|regress(?:es|ed)?\b"
    r"|(?:small|slight|minor|some|perf\w*+|speed) regressions?"
    r"|regressions? (?:on|for|at)|(?:perf\w*+|speed|throughput|latency) (?:hit|cost|loss|penalty|drop)"
    r"|(?:costs?|loses|trad(?:es?|ing)|at the (?:cost|expense) of) (?:\w++ ){0,2}"
    r"(?:perf\w*+|speed|throughput|latency))\b",
    re.I,
)
_NOT_CAUSED_HERE = re.compile(
    r"\b(?:no|zero|0|without|was|were|used to|had|old|previous(?:ly)?|(?<!the )(?<!this )fix(?:es|ed)?"
    r"|avoid(?:s|ing)?|prevent(?:s|ing)?"
    r"|remov(?:es|ing)|eliminat(?:es|ing)|resolv(?:es|ing)|recover(?:s|ing)?)\b[^,;]*$",
    re.I,
)


def discloses_slowdown(description: str, claims: Sequence[Claim], covers: Callable[[Claim], bool]) -> bool:
    """By a claimed ratio below 1, or in words. `covers` says whether a claim's shape is the one that regressed.

    An admission that gives no sizes, such as "small batches are a little slower", covers every shape.
    """
    slowdowns = (claim for claim in claims if claim.kind == "speed" and (claim.ratio or 1) < 1)
    admitted = (claim for claim in (*slowdowns, *_in_words(description)) if claim.against == "parent")
    return any(not (claim.dims or claim.sizes) or covers(replace(claim, part=None)) for claim in admitted)


@lru_cache(maxsize=4)
def _in_words(description: str) -> list[Claim]:
    sentences = parse(description).sentences
    return [claim for sentence in sentences if _SLOWDOWN.search(sentence.text) for claim in _admissions(sentence)]


def _admissions(sentence: Sentence) -> Iterator[Claim]:
    for clause in re.split(r";|,? (?:but|while|though|although) ", sentence.text):
        text = re.sub(r"(?i)\b(?:may|might|could)\b", "can", clause)  # a warning is a disclosure too
        found = _SLOWDOWN.search(text)
        if not found or _NOT_CAUSED_HERE.search(text[max(found.start() - 60, 0) : found.start()]):
            continue
        if is_asserted(text, found.start(), found.end(), sentence.context.lead):
            yield speed_claim(None, Words(sentence.text, (text,), sentence.context))
