"""Google Benchmark: `--benchmark_format=json`, or the file of `--benchmark_out`."""

import math
import re
from collections.abc import Iterator

from runners.formats.documents import JsonRecord, documents
from runners.formats.figure import Entry, FailedRow, Figure, OutputError, Shape, shape_of
from runners.formats.settings import OutputSettings
from runners.formats.units import unit_in

_RUN_OPTIONS = ("min_time", "min_warmup_time", "iterations", "repeats")


def read(text: str, settings: OutputSettings) -> Iterator[Entry]:
    column = settings.column or "real_time"
    for number, report in enumerate(documents(text, "benchmarks")):
        runs = list(filter(_is_measurement, report.records("benchmarks")))
        if runs and not any(column in run.fields or run.flag("error_occurred") or run.flag("skipped") for run in runs):
            raise OutputError(f"no benchmark reports `{column}`; check `format` and `column`")
        for run in runs:
            name = run.text("run_name", "") or run.text("name")
            if run.flag("error_occurred"):
                yield FailedRow(name, run.text("error_message", ""))
            else:
                unit = run.text("time_unit") if column in ("real_time", "cpu_time") else unit_in(column)
                value = math.nan if run.flag("skipped") else run.number(column, math.nan)
                yield Figure(name, value, unit, _arguments(name), table=(number, run.fields.get("family_index")))


def _is_measurement(run: JsonRecord) -> bool:
    """The repetitions' median counts too: it is all that --benchmark_report_aggregates_only leaves of them."""
    return run.text("run_type", "") != "aggregate" or run.text("aggregate_name", "") == "median"


def _arguments(name: str) -> Shape:
    """`BM_gemm/m:64/128` has m=64 and, as it gives no name for the second, arg1=128."""
    parts = [part for step in name.split("/")[1:] if (part := re.fullmatch(r"(?:(\w+):)?(-?\d+)", step))]
    return shape_of({part[1] or f"arg{at}": part[2] for at, part in enumerate(parts) if part[1] not in _RUN_OPTIONS})
