"""The last fallback: speed in other words, such as work that is saved, a limit that is met, or a signed percentage.

The other readers let a word anywhere in the sentence or the title rule a claim out. Here only the words before it can.
"""

import re
from collections.abc import Iterator, Sequence

from rules.claims.figures.vocabulary import Sense, topic_of
from rules.claims.kinds import intent
from rules.claims.reading import FoundClaim, any_gain, no_worse, unread_claim
from rules.description.assertions import is_about_something_else
from rules.description.passages import Sentence
from rules.patterns import lazy

_SPEED = rf"(?:{intent.SPEED}|kernel runtime)"
_NO_CHANGE = (
    rf"(?:same|similar|comparable|no (?:\w++ )?(?:change|difference) (?:to|in)) {_SPEED}|{_SPEED} parity"
    r"|(?:no (?:measurable|noticeable)|negligible) cost|(?:inside|within) (?:the )?run-to-run"
    r"|benchmarks? (?:\w++ )?(?:remains?|stays?|are|is) (?:\S++ )?(?:the same|unchanged)"
)
_SAVES_WORK = (
    r"(?:avoid(?:s|ing)?|eliminat(?:es?|ing)|sav(?:es|ing)|reduc(?:es|ing)|reduce the|fewer|cuts|halves)"
    r" (?:(?!crash|deadlock|hang|race|error|undefined)[^\s,;]++ ){0,4}?"
    r"(?:copies|syncs?|synchroni[sz]ations?|launch(?:es)?|recomput\w++|round[- ]?trips?|traffic"
    r"|instructions|operations|(?:per|every|each)[- ](?:call|launch|step|dispatch|forward|iteration))"
    r"|(?:skip|remov|avoid)\w*+ (?:useless|unnecessary|redundant) (?:\w++ )?(?:comput\w++|loads|copies|syncs)"
    r"|amorti[sz](?:es?|ing)|cheaper|hot[- ](?:path|loop)|(?<!used )to overlap|more parallel\w*+"
)
_LIMIT = (
    r"(?:gpu|sm|core) utili[sz]ation|under-?utili[sz]\w++|bank conflicts"
    r"|(?:memory|bandwidth|launch|latency|cpu)-(?:bound|limited)"
)
_EFFECT = (
    rf"{_SPEED} (?:{intent.CHANGES}|penalty|hit)|for {_SPEED}(?= \w+(?:ly|ing)\b)"
    r"|(?:significant|severe|large|big) regressions?|(?:improves|reduces|cuts|saves) the (?:[\w-]++ ){1,2}time"
    r"|helps (?:\w+ly|a lot)"
)
_FIGURE = r"(?<![\w.:)])(?:[+−-]\d[\d.]*+ ?(?:%|pp\b)|\d++\.\d++ ?[x×](?! ?\d|\w))"
_HINT = lazy(
    rf"(?P<figure>{_FIGURE})|(?<![\w-])(?:(?P<no_change>{_NO_CHANGE})|{_SAVES_WORK}|{_LIMIT}|{_EFFECT})(?![\w-])", re.I
)
_WORDS_BEFORE = 5


def read_hints(sentences: Sequence[Sentence]) -> Iterator[FoundClaim]:
    for sentence in sentences:
        for found in _HINT.finditer(sentence.text):
            before = " ".join(re.split("[,;] ", sentence.text[: found.start()])[-1].split()[-_WORDS_BEFORE:])
            said = f"{before} {found[0]}"
            if is_about_something_else(said, len(before), len(said), sentence.context.lead):
                continue
            if not found["figure"]:
                yield no_worse(sentence, found[0]) if found["no_change"] else any_gain(sentence, "intent")
            elif topic_of(before) is not Sense.OTHER:
                yield unread_claim(sentence.text, sentence.context)
