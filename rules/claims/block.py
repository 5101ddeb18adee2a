"""The `kernelgate` block: claims stated exactly, in YAML, in place of the prose."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import accumulate
from typing import Annotated, Any

import yaml
from annotated_types import Ge, Gt, Lt
from pydantic import StrictInt

from rules.claims.claim import Against, Asserts, Claim, Clock, Kind, Knob, Over, stated
from rules.claims.figures.ratios import LARGEST
from rules.errors import InputError
from rules.settings_file import load

_MOST_BLOCKS = 20
_DEEPEST = 50
Size = Annotated[int, Ge(0), Lt(2**63)]
Bound = Annotated[float, Ge(0), Lt(1e30)]
_ASSERTS: dict[Kind, tuple[Asserts, ...]] = {
    "accuracy": ("correct", "identical", "tolerance"),
    "fix": ("test", "build"),
}


@dataclass(frozen=True)
class StatedKnob:
    """A knob, whose values YAML may have read as numbers."""

    name: str
    before: str | StrictInt | None = None
    after: str | StrictInt | None = None


@dataclass(frozen=True)
class StatedClaim:
    """One claim. Each key means what the field of `Claim` does."""

    kind: Kind = "speed"
    text: str = ""
    ratio: Annotated[float, Gt(1 / LARGEST), Lt(LARGEST)] | None = None
    hardware: tuple[str, ...] = ()
    baseline: str | None = None
    against: Against = "parent"
    knob: StatedKnob | None = None
    over: Over = "unstated"
    shape: str | None = None
    dims: dict[str, Size] = field(default_factory=dict)
    sizes: tuple[Size, ...] = ()
    part: str | None = None
    dtype: str | None = None
    benchmark: str | None = None
    metric: str | None = None
    asserts: Asserts | None = None
    rtol: Bound | None = None
    atol: Bound | None = None
    clock: Clock | None = None

    def __post_init__(self) -> None:
        if self.asserts and self.asserts not in _ASSERTS.get(self.kind, ()):
            fitting = next(kind for kind, allowed in _ASSERTS.items() if self.asserts in allowed)
            raise ValueError(f"`asserts: {self.asserts}` needs `kind: {fitting}`")
        if self.ratio and self.kind not in ("speed", "memory"):
            raise ValueError("`ratio` needs `kind: speed` or `kind: memory`")
        if self.clock and self.kind not in ("speed", "intent"):
            raise ValueError("`clock` needs `kind: speed`")
        if (self.rtol, self.atol) != (None, None) and self.kind != "accuracy":
            raise ValueError("`rtol` and `atol` need `kind: accuracy`")

    def as_claim(self) -> Claim:
        """A knob implies its kind of baseline, and a bound its kind of accuracy."""
        has_bound = (self.rtol, self.atol) != (None, None)
        asserts = self.asserts or ("tolerance" if has_bound else next(iter(_ASSERTS.get(self.kind, ())), None))
        claim = replace(Claim(id="", **vars(self)), asserts=asserts)
        if self.knob is None:
            return claim
        before, after = (None if value is None else str(value) for value in (self.knob.before, self.knob.after))
        return replace(claim, against="knob", knob=Knob(self.knob.name, before, after))


@dataclass(frozen=True)
class Block:
    claims: tuple[StatedClaim, ...]


def read(blocks: Sequence[str]) -> list[Claim]:
    """Several commit messages may each have one."""
    if len(blocks) > _MOST_BLOCKS:
        raise InputError(f"there are {len(blocks)} `kernelgate` blocks; merge them into at most {_MOST_BLOCKS}")
    return [entry.as_claim() for content in blocks for entry in _entries(content)]


def _entries(content: str) -> tuple[StatedClaim, ...]:
    # YAML's scanner is slow on deep brackets.
    if max(accumulate(1 if mark in "[{" else -1 for mark in re.findall(r"[][{}]", content)), default=0) > _DEEPEST:
        raise InputError("the `kernelgate` block is nested too deeply; close its brackets")
    return load(Block, content, "the `kernelgate` block").claims


class _Dumper(yaml.SafeDumper):
    """Quotes text such as `1e5`, which would be read back as a number."""

    def ignore_aliases(self, data: Any) -> bool:
        """An author must be able to edit or delete each claim by itself."""
        return True


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\d]++[eE][-+]?\d++$"), list("-+.0123456789"))


def write(claims: Sequence[Claim]) -> str:
    """The YAML inside a `kernelgate` fence that states these claims."""
    entries = [stated(claim) | ({"knob": asdict(claim.knob)} if claim.knob else {}) for claim in claims]
    return yaml.dump({"claims": entries}, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
