"""A few lines of Python that show a difference between the trees, ready to run or to paste as a test."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from runners.agent.case.inside import errors, values
from runners.agent.case.variations import REPEATS, SIDE_STREAM, Variation

_TAIL = 1 << 22  # where offsets overflow


@dataclass
class Draft:
    """All but the assertion. The body leaves the result in `out`."""

    imports: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    call: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """An expression for each input array."""


def accessors(value: Any, name: str, depth: int = values.DEEPEST) -> Iterator[tuple[str, Any]]:
    """Each array in `value`, with the expression that gets it, in the order in which outputs are compared."""
    if values.is_array(value) or type(value) is float:
        yield name, value
    elif isinstance(value, dict | list | tuple):
        for key, part in values.by_key(value) if isinstance(value, dict) else enumerate(value):
            yield from accessors(part, f"{name}[{key!r}]", depth)
    elif depth:
        for key, part in values.by_key(values.fields(value)):
            yield from accessors(part, f"{name}.{key}", depth - 1)


def varied_line(name: str, variation: Variation, library: str) -> str:
    code = re.sub(r"\bx\b", lambda _: name, variation.code).replace("xp.", f"{library}.")
    return f"{name} = {code}  # {variation.name}"


def body(draft: Draft, variation: Variation | None, assertion: Sequence[str] = ()) -> list[str]:
    if variation is SIDE_STREAM:
        floats = f"[x.data for x in ({', '.join(draft.inputs)},) if x.is_floating_point()]"
        before = [
            f"late = [(x, x.clone()) for x in {floats}]",
            "for x, _ in late: x.fill_(torch.nan)",
            "torch.cuda.synchronize()",
        ]
        inside = ["torch.cuda._sleep(2 * 10**8)", "for x, values in late: x.copy_(values)", *draft.call]
        lines = [*draft.setup, *before, "with torch.cuda.stream(torch.cuda.Stream()):", *indented(inside)]
        lines += ["torch.cuda.synchronize()", *assertion]
        return [
            "for _ in range(2):  # the first call loads the kernel, which waits for every stream",
            *indented(lines),
        ]
    lines = [*draft.setup, *draft.call, *assertion]
    return ["for _ in range(100):", *indented(lines)] if variation is REPEATS and assertion else lines


def program(draft: Draft, variation: Variation | None, assertion: Sequence[str]) -> str:
    lines = [*draft.imports, "", "def test_as_on_the_base():", *indented(body(draft, variation, assertion))]
    return "\n".join([*lines, "", "test_as_on_the_base()"])


def run(draft: Draft, variation: Variation | None) -> dict[str, Any]:
    """Its variables."""
    names: dict[str, Any] = {}
    exec("\n".join([*draft.imports, *body(draft, variation)]), names)
    return names


def results(draft: Draft, variation: Variation | None) -> dict[str, Any]:
    """Runs the draft. Gives the end of each output, gradient and input, by its expression."""
    names = run(draft, variation)
    inputs = {name: eval(name, names) for name in draft.inputs}
    gradients = {f"{name}.grad": x.grad for name, x in inputs.items() if values.is_tensor(x) and x.grad is not None}
    found = dict(accessors(names["out"], "out")) | gradients | inputs
    return {name: values.outputs(array, None)[0].reshape(-1)[-_TAIL:] for name, array in found.items()}


def assertion(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """Of the base's value where the head's is furthest from it, with a tolerance halfway between."""
    worst: tuple[float, str] = (0.0, "")
    for name, base in ours.items():
        if name not in theirs or theirs[name].shape != base.shape or not len(base):
            continue
        library, got, wanted = errors.flat(theirs[name], base, "float64")
        error = library.where(library.isfinite(wanted), library.nan_to_num(abs(got - wanted), nan=math.inf), 0.0)
        scale = float(library.nan_to_num(abs(wanted), nan=0.0, posinf=0.0).max()) or 1.0
        at = int(error.argmax())
        if (relative := min(float(error[at]) / scale, 1.0)) > 2 * worst[0]:
            value, allowed = float(wanted[at]), relative * scale / 2
            element = f"{name}.flatten()[{at - len(base)}].item()" if len(base) > 1 else f"float({name})"
            worst = relative, f"assert abs({element} - {value:.9g}) <= {allowed:.2g}".replace("- -", "+ ")
    return [worst[1]] if worst[1] else []


def library_of(array: Any) -> str:
    return "torch" if values.is_tensor(array) else "np"


def imports_for(arrays: Sequence[Any]) -> list[str]:
    used = {library_of(array) for array in arrays}
    return ["import numpy as np"] * ("np" in used) + ["import torch"] * ("torch" in used and "torch" in sys.modules)


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]
