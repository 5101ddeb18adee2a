"""A claim as it was found, with what the checks need and the claim does not carry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rules.claims import scope
from rules.claims.baselines import Baseline, baseline_in
from rules.claims.claim import Claim, Over
from rules.claims.figures.gpus import gpus_run_on
from rules.claims.figures.ratios import Ratio
from rules.claims.scope import Shape
from rules.description.passages import Context


@dataclass(frozen=True)
class FoundClaim:
    claim: Claim
    context: Context
    ratio: Ratio | None = None
    is_datum: bool = False
    """It is a table's row or a before-and-after pair, and no headline."""
    miscalculated: str | None = None
    """A ratio written beside the pair that the pair does not give."""
    in_passing: bool = False
    """It stands in running prose, where a pair may be of anything."""
    of_pass: str | None = None
    """Forward or backward, where the words around it say."""
    ending: str = ""
    """The words that follow its figure, in its own clause."""


class Words(NamedTuple):
    """What is said of one figure."""

    text: str
    """What the claim quotes."""
    near: Sequence[str]
    """Where to look for its GPU, shape, dtype and baseline, nearest first."""
    context: Context


def speed_claim(
    ratio: Ratio | None,
    words: Words,
    over: Over = "unstated",
    baseline: Baseline | None = None,
    shape: Shape | None = None,
    metric: str | None = None,
) -> Claim:
    captions = (words.context.lead, words.context.heading)
    shape = shape or next((found for text in words.near if (found := scope.shape_in(text)).written), Shape())
    for caption in captions:
        if (around := scope.shape_in(caption)).dims or around.sizes:
            shape = scope.within(shape, around)
    baseline = baseline or next(filter(None, map(baseline_in, (*words.near, *captions))), Baseline())
    return Claim(
        "",
        "speed",
        words.text,
        float(f"{ratio.value:.5g}") if ratio else None,
        gpus_near(words),
        baseline.written,
        against=baseline.against,
        knob=baseline.knob,
        over=over,
        shape=shape.written,
        dims=dict(shape.dims),
        sizes=shape.sizes,
        part=shape.part,
        dtype=next(filter(None, map(scope.dtype_in, (*words.near, *captions))), None),
        metric=metric,
        clock=next(filter(None, map(scope.clock_in, (*words.near, *captions))), None),
    )


def pass_near(words: Words) -> str | None:
    return next(filter(None, map(scope.pass_in, (*words.near, words.context.lead, words.context.heading))), None)


def gpus_near(words: Words) -> tuple[str, ...]:
    return next(filter(None, map(gpus_run_on, (*words.near, words.context.lead, words.context.heading))), ())
