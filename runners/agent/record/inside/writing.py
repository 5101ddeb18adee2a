"""A recorded call as Python that a person can read, on seeded inputs that are like its own."""

import io
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

from runners.agent.case.inside import values
from runners.agent.record.inside.arrays import Spec
from runners.agent.record.inside.saving import OPERATORS

_MOST_WRITTEN_OUT = 16
_NORMALISED = {
    "sum": "{0} /= {0}.sum(-1)[..., None]",
    "logsumexp": "{0} -= {1}.log({1}.exp({0}).sum(-1))[..., None]",
    "length": "{0} /= ({0} * {0}).sum(-1)[..., None] ** 0.5",
}


class _Code(str):
    def __call__(self, *arguments: Any, **keywords: Any) -> "_Code":
        written = [*map(_written, arguments), *(f"{name}={_written(value)}" for name, value in keywords.items())]
        return _Code(f"{self}({', '.join(written)})")


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        items = ", ".join(map(_written, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_written(item)}" for key, item in value.items()) + "}"
    if type(value).__name__ == "device":
        return f"torch.device({str(value)!r})"
    text = value if isinstance(value, _Code) else repr(value)
    return f"float({text!r})" if text in ("inf", "-inf", "nan") else text


class CallWriter(pickle.Unpickler):
    """Loads a saved call as text."""

    def __init__(self, saved: bytes, sizes: Mapping[int, int]) -> None:
        super().__init__(io.BytesIO(saved))
        self.imports: list[str] = []
        self.lines: list[str] = []
        self._sizes = sizes

    def expression(self) -> str:
        target, attribute, arguments, keywords = self.load()
        return _Code(f"{target}.{attribute}" if attribute else target)(*arguments, **keywords)

    def persistent_load(self, pid: Any) -> Any:
        kind, *parts = pid
        if kind == "size":
            return self._sizes.get(int(parts[0]), int(parts[0]))
        if kind == "array":
            return _Code(f"x{parts[0]}")
        if kind == "name":
            path, module, name = parts
            module = path.removesuffix(".py").replace("/", ".") if module == "__main__" else module
            line = f"from {module} import {name.partition('.')[0]}"
            if (line := f"import {module}" if name.startswith(OPERATORS) else line) not in self.imports:
                self.imports.append(line)
            return _Code(name)
        make, arguments, keywords, changed, weights = parts
        made = f"made{len(self.lines) or ''}"
        self.lines.append(f"{made} = {make(*arguments, **keywords)}")
        for path, value in (changed | weights).items():
            steps = (f"[{step}]" if step.isdigit() else f".{step}" for step in path.split("."))
            self.lines.append(f"{made}{''.join(steps)} = {_written(value)}")
        return _Code(made)


def array_lines(name: str, spec: Spec, like: Any) -> list[str]:
    """`like` is one that was drawn, with the sizes that are wanted."""
    shape, is_torch = tuple(like.shape), spec.library == "torch"
    place = f", device={spec.device!r}" * (spec.device != "cpu")
    typed = f"dtype=torch.{spec.dtype}{place}" if is_torch else f"dtype={spec.dtype!r}"
    library = "torch" if is_torch else "np"
    if spec.rule in ("keep", "offsets") and like.reshape(-1).shape[0] <= _MOST_WRITTEN_OUT:
        return [f"{name} = {'torch.tensor' if is_torch else 'np.array'}({_written(like.tolist())}, {typed})"]
    if not spec.is_float:
        ends = f"{int(like.min())}, {int(like.max()) + 1}, {shape}"
        drawn = f"torch.randint({ends}{place})" if is_torch else f"rng.integers({ends})"
        drawn = f"{library}.sort({drawn}){'[0]' * is_torch}" if spec.rule == "offsets" else drawn
    else:
        is_normal = spec.rule == "normal"
        scale, shift = (spec.deviation, spec.mean) if is_normal else (spec.high - spec.low, spec.low)
        wide = spec.dtype if "float8" not in spec.dtype else "bfloat16"
        maker = f"torch.{'randn' if is_normal else 'rand'}({shape}, dtype=torch.{wide}{place})"
        drawn = maker if is_torch else f"rng.{'standard_normal' if is_normal else 'random'}({shape})"
        drawn += f" * {scale:.2g}" * (abs(scale - 1) > 0.2) + f" + {shift:.2g}" * (
            abs(shift) > 0.2 * scale or not is_normal
        )
    if not (is_torch and spec.is_float and "float8" not in spec.dtype):
        drawn = f"({drawn}).to(torch.{spec.dtype})" if is_torch else f"({drawn}).astype({spec.dtype!r})"
    lines = [f"{name} = {drawn}", *[_NORMALISED.get(spec.rows, "").format(name, library)] * bool(spec.rows)]
    if values.is_tensor(like) and not like.is_contiguous() and all(like.stride()):
        lines.append(f"{name} = torch.empty_strided({shape}, {tuple(like.stride())}, {typed}).copy_({name})")
    return lines


def role_lines(names: Sequence[str], specs: Sequence[Spec]) -> list[str]:
    return [
        f"{name} = torch.nn.Parameter({name}, {spec.wants_gradient})"
        if spec.is_parameter
        else f"{name}.requires_grad_()"
        for name, spec in zip(names, specs, strict=True)
        if spec.is_parameter or spec.wants_gradient
    ]
