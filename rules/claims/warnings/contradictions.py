"""Headlines that the description's own figures contradict."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rules.claims.claim import Claim
from rules.claims.figures.gpus import model
from rules.claims.figures.ratios import Ratio, geomean
from rules.claims.figures.roles import Role, role
from rules.claims.figures.vocabulary import SPEED_TOPICS, topic_of
from rules.claims.reading import FoundClaim
from rules.finding import Finding, stable_id

_SLACK = 1.02
"""Beyond the rounding of the figures."""
_MOST_HEADLINES = 40
_LONGEST_HEADLINE, _LONGEST_NO_REGRESSION = 32, 12
"""In words."""
_LEAST_SHARE = 0.9
"""Of a headline, however coarsely it is rounded: nobody means 1.5x by "2x"."""


def contradicted(headlines: Sequence[FoundClaim], readings: Sequence[FoundClaim]) -> Iterator[Finding]:
    rows = [reading for reading in readings if reading.is_data and reading.ratio]
    rows = rows if len(rows) == 1 else [row for row in rows if not row.in_prose]
    for headline in headlines[:_MOST_HEADLINES]:
        relevant = [row for row in rows if _is_relevant(row.claim, headline.claim)]
        if not relevant or not headline.ratio or _is_given_elsewhere(headline, relevant, readings):
            continue
        if shown := _shortfall(headline.claim, headline.ratio, relevant):
            said = "no regression" if headline.claim.ratio == 1 else f"{headline.claim.ratio:.3g}x"
            yield _finding(headline.claim, f"claims {said}, but {shown}")
    for reading in readings:
        if reading.miscalculated and reading.ratio:
            given = f"{reading.ratio.value:.3g}x"
            yield _finding(reading.claim, f"says {reading.miscalculated}, but its figures give {given}")


def headlines_among(readings: Sequence[FoundClaim]) -> list[FoundClaim]:
    """The first sentence with a ratio, and whatever speaks of all shapes. Later figures are often of side matters."""
    with_pairs = {reading.claim.text for reading in readings if reading.is_data}
    stated = [reading for reading in readings if reading.ratio and reading.claim.text not in with_pairs]
    first = next((reading.claim.text for reading in stated if reading.claim.ratio != 1), None)
    # A range leaves out the shapes that did not move, so only its top is held against them.
    ranges = {reading.claim.text for reading in stated if reading.claim.over == "best"}
    stated = [r for r in stated if r.claim.over != "worst" or r.claim.ratio == 1 or r.claim.text not in ranges]
    leading = (r for r in stated if r.claim.text == first or r.claim.over == "geomean" or r.claim.ratio == 1)
    return [reading for reading in leading if _is_unqualified(reading.claim)]


def _is_unqualified(claim: Claim) -> bool:
    """A longer sentence qualifies its figure in ways that the reading does not catch."""
    length = len(claim.text.split())
    if claim.ratio == 1:
        return length <= _LONGEST_NO_REGRESSION
    return length <= _LONGEST_HEADLINE and topic_of(claim.text) in SPEED_TOPICS


def _is_given_elsewhere(headline: FoundClaim, relevant: Sequence[FoundClaim], readings: Sequence[FoundClaim]) -> bool:
    """Where a finer figure outside these rows rounds to the headline, the headline is about that one."""
    claimed, rows = headline.ratio, set(map(id, relevant))
    if not claimed or claimed.value == 1 or headline.claim.dims or headline.claim.sizes:
        return False
    others = (reading for reading in readings if id(reading) not in rows)
    finer = (r.ratio for r in others if r.ratio and (r.is_data or r.ratio.uncertainty < claimed.uncertainty))
    return any(abs(ratio.value / claimed.value - 1) < _SLACK - 1 for ratio in finer)


def _is_relevant(row: Claim, headline: Claim) -> bool:
    """Only what is known to differ rules a row out."""
    gpus = [{model(gpu) for gpu in claim.hardware} for claim in (row, headline)]
    if row.against != headline.against or row.metric != headline.metric or (all(gpus) and not gpus[0] & gpus[1]):
        return False
    for one, other in ((row.part, headline.part), (row.dtype, headline.dtype)):
        if one and other and not _words(one) & _words(other):
            return False
    is_named = headline.baseline and role(headline.baseline) not in (Role.OLD, Role.BASELINE, Role.CURRENT)
    if (is_named or row.against == "other") and not _words(row.baseline) & _words(headline.baseline):
        return False
    if headline.dims or headline.sizes:
        return row.sizes == headline.sizes and headline.dims.items() <= row.dims.items()
    return not headline.shape or _words(headline.shape) <= _words(row.shape)


def _words(text: str | None) -> set[str]:
    return set((text or "").lower().replace("/", " ").replace("pytorch", "torch").split())


def _table_of(row: FoundClaim) -> tuple[int, str]:
    return row.context.paragraph, row.claim.baseline or ""


def _shortfall(claim: Claim, claimed: Ratio, rows: Sequence[FoundClaim]) -> str | None:
    """One table that bears the headline out is enough: the others may be of something else."""
    tables = [[row.ratio for row in group if row.ratio] for _, group in groupby(sorted(rows, key=_table_of), _table_of)]
    least = max(claimed.low, claimed.value * _LEAST_SHARE)
    best = max((ratio for table in tables for ratio in table), key=lambda ratio: ratio.high)
    if claimed.value > 1 and best.high * _SLACK < least:
        return f"the best of its own figures is {best.value:.3g}x"
    if len({(row.claim.text.partition(":")[0], _table_of(row)) for row in rows}) < len(rows):
        return None  # a row has several ratios, and the headline may be of any one column
    if claim.over == "worst" and claimed.value >= 1:
        worst = max((min(table, key=lambda ratio: ratio.high) for table in tables), key=lambda ratio: ratio.high)
        if worst.high * _SLACK < least:
            return f"one of its own figures is {worst.value:.3g}x"
    if claim.over == "geomean" and all(len(table) > 2 for table in tables):
        # "Average" may be the arithmetic mean, which is the larger.
        means = [sum(ratio.high for ratio in table) / len(table) for table in tables]
        if max(means) * _SLACK < least:
            table = tables[means.index(max(means))]
            return f"the geomean of its own figures is {geomean([ratio.value for ratio in table]):.3g}x"
    return None


def _finding(claim: Claim, fault: str) -> Finding:
    return Finding(
        stable_id("C", "contradicted", claim.text, claim.ratio),
        "claims",
        "contradicted",
        "warning",
        f"The description {fault}.",
        "Correct the claim or the figures, or say which shapes, GPU and baseline the claim is about.",
        evidence=(claim.text,),
    )
