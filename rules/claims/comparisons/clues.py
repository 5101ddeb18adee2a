"""The words around a figure that say what it is of, and which way it went."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from rules.claims.figures.tokens import Term, text_at, texts
from rules.claims.figures.vocabulary import DIRECTIONS, FASTER_OR_SLOWER, TOPICS, Sense, sense_at, topic_before

_ENDS_A_PHRASE = {
    *("than", "on", "for", "at", "with", "vs", "versus", "over", "by", "when", "and", "but", "while", "via", "from"),
    *("against", "compared", "across", "to", "because", "due", "since", "if", "or", "depending", "relative", "is"),
    *("under", "after", "without", "using", "through", "here", "there", "now"),
}
_HEDGES = {
    *("about", "around", "roughly", "approximately", "approx", "nearly", "upto", "almost"),
    *("up", "to", "over", "a", "an", "~"),
    *(">", "<", "≈", "only", "just", "another", "further", "at", "least", "most", "more", "than", "as", "much", "ca"),
}
_LEADS_TO_A_FIGURE = {"by", "of", ":", "=", "(", "is", "are", "was", "-", "—", "--", "–", "|"}
LISTING = {",", "/", "and", "or", "&"}
_LOST_SPEED = {"speed", "perf", "performance", "drop", "drops", "dropped", "down", "fell"}


class Clues(NamedTuple):
    direction: Sense | None
    topic: Sense | None
    following: list[str]


def clues_at(words: Sequence[Term], at: int) -> Clues:
    """The phrase that follows a figure speaks for it; failing that, the words that lead up to it."""
    start = at + 1
    last = min(at + 16, len(words) - 1)
    while start < last and words[start].text in LISTING and words[start + 1].unit == words[at].unit:
        start += 2
    start += text_at(words, start) in (")", "+")
    if text_at(words, start) == "(":  # "2x (at M=8) faster"
        aside = next((i + 1 for i in range(start, min(start + 8, len(words) - 1)) if words[i].text == ")"), start)
        start = aside if sense_at(words, aside) in FASTER_OR_SLOWER else start
    phrase = takewhile(lambda word: word.is_word and word.text not in _ENDS_A_PHRASE, words[start : start + 5])
    following = [word.text for word in phrase]
    senses = [sense_at(words, start + offset) for offset in range(len(following))]
    direction = next((sense for sense in senses if sense in DIRECTIONS), None) or _direction_before(words, at)
    topics = [sense for sense in senses if sense in TOPICS]
    topic = next((sense for sense in topics if sense is not Sense.SPEED), topics[0] if topics else None)
    if direction in (Sense.UP, Sense.DOWN) and following and not topic and senses[-1] is None:
        return Clues(direction, Sense.OTHER if senses[0] is direction else topic_before(words, at), following)
    topic = topic or topic_before(words, at)
    said = set(texts(words, at - 16, start + 5))
    if direction is Sense.DOWN and topic is Sense.SPEED and not said & _LOST_SPEED:
        topic = Sense.TIME  # "benchmarks show a 20% reduction"
    return Clues(direction, topic, following)


def _direction_before(words: Sequence[Term], at: int) -> Sense | None:
    """Of "improves decode by about 5%" and "speedup: 1.2x", but not of a verb that is far off or already used."""
    index = at - 1
    while text_at(words, index) in _HEDGES and not (index == at - 1 and sense_at(words, index) is Sense.UP):
        index -= 1
    link = text_at(words, index)
    reach = 14 if link in ("by", "from") else 7 if link in _LEADS_TO_A_FIGURE or words[at].rough else 4
    for earlier in range(index, max(index - reach, -1), -1):
        if words[earlier].text == ";" or (words[earlier].is_ratio and reach != 14):
            return None
        if (sense := sense_at(words, earlier)) in DIRECTIONS:
            belongs_to_another = earlier and words[earlier - 1].is_ratio
            is_denied = text_at(words, earlier - 1) in ("no", "0", "zero")
            return None if belongs_to_another or is_denied else sense
    return None
