import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from runners.formats.units import parse_unit, unit_in

Format = Literal[
    "google-benchmark", "nvbench", "pytest-benchmark", "llama-bench", "triton", "cutlass", "csv", "json", "pattern"
]
STREAMS = ("stdout", "stderr")


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    """How to read what a `command` prints."""

    format: Format | None = None
    """The tool whose output the command gives; `csv` (any table), `json` or `pattern` for any other."""
    output: str | None = None
    """`stdout`, `stderr`, or the file or glob that the command writes. By default stdout, and failing that stderr."""
    column: str | None = None
    """The figure to compare: a table's column, a JSON field, a Triton provider, or a Google Benchmark counter."""
    keys: tuple[str, ...] = ()
    """The columns or fields that tell one row from another."""
    pattern: str | None = None
    """A regular expression with a group named `value`. Other named groups name the row, except `unit`."""
    unit: str | None = None
    """Such as `ms` or `GB/s`, where the output does not give it."""
    better: Literal["lower", "higher"] | None = None
    """Which way is better, where the unit does not tell."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where figures such as 1,234 leave it unclear."""
    rows: str | None = None
    """A regular expression. Only the rows whose names contain a match are compared."""
    failure: str | None = None
    """A regular expression for a line which says that the run failed, whatever its exit status."""
    deterministic: bool = False
    """The figures are counts or predictions, not timings, so they are compared exactly."""

    def check_output(self) -> None:
        """Raise ValueError unless a command's output can be read with these settings."""
        if self.format is None:
            raise ValueError("a `command` needs a `format`, such as google-benchmark, csv or pattern")
        for key, formats in _FORMATS_OF.items():
            if getattr(self, key) and self.format not in formats:
                raise ValueError(f"`{key}` does not go with format {self.format}; remove it")
        if self.format in ("csv", "json") and not self.column:
            raise ValueError(f"format {self.format} needs `column`, the name of the figures to compare")
        if self.output and (self.output.startswith("/") or ".." in PurePosixPath(self.output).parts):
            raise ValueError("`output` must lie inside the repository; give its path from the root")
        _groups("rows", self.rows)
        _groups("failure", self.failure)
        groups = _groups("pattern", self.pattern)
        if self.format == "pattern" and "value" not in groups:
            raise ValueError(r"format pattern needs a `pattern` with a group such as (?P<value>[\d.]+)")
        if self.format in ("csv", "json", "pattern") and "unit" not in groups and not self._direction_is_known():
            raise ValueError("say which way is better: give a `unit` such as ms or GB/s, or `better: lower`")

    def _direction_is_known(self) -> bool:
        return bool(self.better or parse_unit(self.unit or unit_in(self.column or "")).better)


_FORMATS_OF = {
    "column": ("csv", "json", "triton", "google-benchmark"),
    "keys": ("csv", "json", "triton"),
    "pattern": ("pattern",),
}


def _groups(key: str, expression: str | None) -> set[str]:
    try:
        return set(re.compile(expression or "").groupindex)
    except (re.error, OverflowError) as error:
        raise ValueError(f"`{key}` is not a regular expression ({error}); fix it") from None
