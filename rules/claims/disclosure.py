"""Whether a description admits, on purpose, that the change makes something slower, and by that much."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from rules.claims import scope
from rules.claims.baselines import Baseline
from rules.claims.claim import Claim
from rules.claims.comparisons.clues import clues_at
from rules.claims.comparisons.pairs import pairs
from rules.claims.figures import ratios
from rules.claims.figures.tokens import tokens, with_digits
from rules.claims.figures.vocabulary import Sense
from rules.claims.reading import Excerpt, claim_from
from rules.description.markup import plain
from rules.description.parse import parse
from rules.description.passages import LONGEST, Context
from rules.patterns import lazy

_MORE_LOSS, _NOISE = 1.25, 0.02
"""Another machine measures another figure: a stated loss of time covers a quarter more, and two points."""
_MOST_LINES = 500
_ROW = lazy(r"`([^`]++)`")
_STATEMENT = lazy(
    r"(?P<cause>\b(?:because|since|given that|as) )?(?P<subject>(?:(?!because |since |as )[^\s,;:(]++ ){1,8}?)"
    r"(?:is|are|runs?|can be|tends? to be) (?:[^\s,;]++ ){0,4}?(?:slower|as slow)",
    re.I,
)
_THIS_CHANGE = lazy(
    r"\b(?:this|it|we|now|new|here|patch|pr|change|fix|kernel|forward|backward|fwd|bwd|decode|prefill|main|before"
    r"|shapes?|sizes?|batch(?:es)?|rows?|inputs?|cases?|sequences?)\b|=\d",
    re.I,
)


def discloses_slowdown(
    description: str,
    claims: Sequence[Claim],
    covers: Callable[[Claim], bool],
    ratio: float | None = None,
    row: str = "",
) -> bool:
    """By a claimed ratio below 1 against the code before, or by a `Slowdown:` line.

    `covers` says whether a claim speaks of the row that regressed, `ratio` is that row's speed, and `row` its name.
    """

    def is_enough(claim: Claim) -> bool:
        stated = claim.ratio or 1
        return stated < 1 and (ratio is None or ratio * (1 + (1 / stated - 1) * _MORE_LOSS + _NOISE) >= 1)

    speeds = (claim for claim in claims if claim.kind == "speed" and claim.against == "parent" and not claim.metric)
    stated = [(claim, ()) for claim in speeds if is_enough(claim) and _is_of_this_change(claim, row)]
    return any(
        _row_name(row) in rows if row and rows else covers(_without_vague_shape(claim))
        for claim, rows in (*stated, *_declared(description))
        if is_enough(claim)
    )


def slowdown_line(row: str, ratio: float) -> str:
    """The line that discloses a measured slowdown."""
    return f"Slowdown: {math.ceil(round(100 / ratio - 100, 6))}% on `{_row_name(row)}`"


def _row_name(row: str) -> str:
    return " ".join(row.replace("`", "'").split())


def _is_of_this_change(claim: Claim, row: str) -> bool:
    """Not "global loads are 3x slower", which is a reason for a change and does not say what it costs."""
    statements = list(_STATEMENT.finditer(claim.text))
    names = set(re.findall(r"[^\W_]{3,}", row.lower()))
    return not statements or any(
        not found["cause"]
        and (
            _THIS_CHANGE.search(re.split(r"[,;]", claim.text[found.start() :])[0])
            or names.intersection(re.findall(r"[^\W_]++", found["subject"].lower()))
        )
        for found in statements
    )


def _without_vague_shape(claim: Claim) -> Claim:
    """No row can be matched with "on small batches", so that covers any."""
    is_vague = claim.shape and not (claim.dims or claim.sizes) and scope.shape_in(f"on {claim.shape}").written
    return replace(claim, shape=None) if is_vague else claim


@lru_cache(maxsize=4)
def _declared(description: str) -> list[tuple[Claim, tuple[str, ...]]]:
    """Each `Slowdown:` line that has a figure, with the rows that it names in backticks."""
    lines = (line[:LONGEST] for line in parse(description).declarations("Slowdown")[:_MOST_LINES])
    return [(claim, tuple(map(_row_name, _ROW.findall(line)))) for line in lines for claim in _losses(line)]


def _losses(line: str) -> Iterator[Claim]:
    text = with_digits(plain(_ROW.sub("", line)))
    words = tokens(text)
    found = [pair.ratio for pair in pairs(text, words, None, "")]
    for at, word in enumerate(words):
        if not word.is_ratio:
            continue
        clues = clues_at(words, at)
        if clues.direction in (Sense.FASTER, Sense.BETTER) or clues.topic is Sense.OTHER:
            continue  # "none, it is 2x faster", or "some, for 40% less memory"
        formula = ratios.more_time if word.dimension == "percent" else lambda times: min(times, ratios.as_long(times))
        found += [ratio for ratio, _ in ratios.ends(word, formula)]
        break  # a later one may be the gain that it buys
    if found:
        excerpt = Excerpt(line, (plain(line),), Context())
        yield claim_from(excerpt, min(found), baseline=Baseline())
