"""From the words about a figure to a claim."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from rules.claims import scope
from rules.claims.baselines import Baseline, baseline_in
from rules.claims.claim import Claim, Kind, Over
from rules.claims.figures.gpus import gpus_run_on
from rules.claims.figures.ratios import NO_CHANGE, Ratio
from rules.claims.scope import Shape
from rules.description.passages import Context, Sentence

T = TypeVar("T")


@dataclass(frozen=True)
class FoundClaim:
    """A claim, with what the checks need and the claim does not carry."""

    claim: Claim
    context: Context
    ratio: Ratio | None = None
    is_data: bool = False
    """It is a table's row or a before-and-after pair, and not a headline."""
    miscalculated: str | None = None
    """A ratio written beside the pair that the pair does not give."""
    in_prose: bool = False
    """It stands in running prose, where a pair may be of anything."""
    of_pass: str | None = None
    """Forward or backward, where the words around it say."""
    ending: str = ""
    """The words that follow its figure, in its own clause."""


class Excerpt(NamedTuple):
    """What is said of one figure."""

    text: str
    """What the claim quotes."""
    near: Sequence[str]
    """Where to look for its GPU, shape, dtype and baseline, nearest first."""
    context: Context

    @classmethod
    def of(cls, sentence: Sentence, phrase: str | None = None) -> "Excerpt":
        return cls(sentence.text, (phrase or sentence.text,), sentence.context)

    def nearest(self, find: Callable[[str], T | None]) -> T | None:
        """The first thing found in its own words, or else in the caption or the heading."""
        return next(filter(None, map(find, (*self.near, self.context.lead, self.context.heading))), None)

    def gpus(self) -> tuple[str, ...]:
        return self.nearest(gpus_run_on) or ()


def claim_from(
    excerpt: Excerpt,
    ratio: Ratio | None,
    over: Over = "unstated",
    baseline: Baseline | None = None,
    shape: Shape | None = None,
    metric: str | None = None,
    kind: Kind = "speed",
) -> Claim:
    """What is not given is looked for in the excerpt."""
    shape = shape or next((found for text in excerpt.near if (found := scope.shape_in(text)).written), Shape())
    for caption in (excerpt.context.lead, excerpt.context.heading):
        if (around := scope.shape_in(caption)).dims or around.sizes:
            shape = scope.within(shape, around)
    baseline = baseline or excerpt.nearest(baseline_in) or Baseline()
    return Claim(
        "",
        kind,
        excerpt.text,
        float(f"{ratio.value:.5g}") if ratio else None,
        excerpt.gpus(),
        baseline.written,
        against=baseline.against,
        knob=baseline.knob,
        over=over,
        shape=shape.written,
        dims=dict(shape.dims),
        sizes=shape.sizes,
        part=shape.part,
        dtype=excerpt.nearest(scope.dtype_in),
        metric=metric,
        clock=None if kind == "memory" else excerpt.nearest(scope.clock_in),
    )


def any_gain(sentence: Sentence, kind: Kind, over: Over = "unstated") -> FoundClaim:
    return FoundClaim(claim_from(Excerpt.of(sentence), None, over, kind=kind), sentence.context)


def no_worse(sentence: Sentence, phrase: str, over: Over = "worst") -> FoundClaim:
    """No regression. An intent would need a gain, which nobody has promised."""
    return FoundClaim(claim_from(Excerpt.of(sentence, phrase), NO_CHANGE, over), sentence.context, NO_CHANGE)


def unread_claim(text: str, context: Context) -> FoundClaim:
    return FoundClaim(Claim("", "unread", text), context)
