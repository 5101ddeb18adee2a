"""nvbench: `--json stdout`, or `--json FILE`."""

import math
from collections.abc import Iterator

from runners.formats.documents import JsonRecord, documents
from runners.formats.figure import Entry, FailedRow, Figure, shape_of
from runners.formats.settings import OutputSettings

# Best first. Older versions give no median, and a benchmark may turn its cold runs off.
_TIMES = (
    "nv/cold/time/gpu/median",
    "nv/cold/time/gpu/mean",
    "nv/batch/time/gpu/mean",
    "nv/cpu_only/time/cpu/median",
    "nv/cpu_only/time/cpu/mean",
)


def read(text: str, settings: OutputSettings) -> Iterator[Entry]:
    for report in documents(text, "benchmarks"):
        for benchmark in report.records("benchmarks"):
            for state in benchmark.records("states"):
                name = f"{benchmark.text('name')} {state.text('name')}".strip()
                # nvbench catches a benchmark's exception and records it as a skip.
                if (reason := state.text("skip_reason", "")).startswith("Unexpected error"):
                    yield FailedRow(name, reason)
                else:
                    axes = {axis.text("name"): axis.text("value") for axis in state.records("axis_values")}
                    yield Figure(name, math.nan if state.flag("is_skipped") else _seconds(state), "s", shape_of(axes))


def _seconds(state: JsonRecord) -> float:
    summaries = {summary.text("tag"): summary for summary in state.records("summaries")}
    data = (datum for tag in _TIMES if tag in summaries for datum in summaries[tag].records("data"))
    return next((datum.number("value") for datum in data if datum.text("name") == "value"), math.nan)
