"""What can be held against a claim with no GPU."""

from collections.abc import Sequence
from itertools import islice

from rules.claims.claim import Claim
from rules.claims.figures.ratios import Ratio
from rules.claims.read import MOST_CLAIMS, read_prose
from rules.claims.reading import FoundClaim
from rules.claims.settings import ClaimSettings
from rules.claims.warnings.contradictions import contradicted, headlines_among
from rules.claims.warnings.peaks import above_peak
from rules.description.parse import parse
from rules.description.passages import Context
from rules.finding import NOT_ANALYSED, Finding, stable_id

_MOST_OF_A_KIND = 5
"""One mistake, such as a wrong unit in a heading, spoils every row under it."""
_CUT_SHORT = Finding(
    stable_id("C", NOT_ANALYSED, "too many"),
    "claims",
    NOT_ANALYSED,
    "warning",
    f"Reading stopped after the description's first {MOST_CLAIMS} claims.",
    "Shorten its tables, or state the claims that matter in a `kernelgate` block.",
)


def check(description: str, claims: Sequence[Claim], settings: ClaimSettings) -> list[Finding]:
    passages, blocks = parse(description).passages, parse(description).blocks("kernelgate")
    found = read_prose(description)
    # A block replaces the headlines, but the tables still bear on it.
    headlines = [_headline(claim) for claim in claims] if blocks else headlines_among(found)
    kinds = contradicted(headlines, found), above_peak(passages, found, settings)
    findings = {finding.id: finding for kind in kinds for finding in islice(kind, _MOST_OF_A_KIND)}
    is_cut_short = not blocks and len(found) >= MOST_CLAIMS
    return [*findings.values(), _CUT_SHORT] if is_cut_short else list(findings.values())


def _headline(claim: Claim) -> FoundClaim:
    return FoundClaim(claim, Context(), Ratio(claim.ratio, claim.ratio, claim.ratio) if claim.ratio else None)
