"""The CUTLASS profiler: the CSV that ends its stdout, or the files of `--output`."""

import math
from collections import defaultdict
from collections.abc import Iterator

from runners.formats.figure import Entry, FailedRow, Figure, Unread, row_name, shape_of, varying
from runners.formats.numbers import quantities
from runners.formats.settings import OutputSettings
from runners.formats.tables import tables

_COLUMNS = ("Provider", "Operation", "Disposition", "Status", "Bytes")
_SIZES = ("m", "n", "k", "h", "w", "c", "r", "s")
_NOT_RUN = ("not_run", "not_supported", "invalid_problem")


def read(text: str, settings: OutputSettings) -> Iterator[Entry]:
    for number, table in enumerate(tables(text, "Runtime", _COLUMNS)):
        arguments = table.headings[table.headings.index("Status") + 1 : table.headings.index("Bytes")]
        operations = defaultdict(list)
        for row in table.rows.values():
            # cuBLAS and cuDNN are the same on both sides, and would only water the geomean down.
            if row["Provider"].casefold() == "cutlass":
                operations[row["Operation"]].append(row)
        yield from (Unread(" ".join(cells[:4]), line) for line, cells in table.misfits.items())
        for operation, rows in operations.items():
            telling = [name for name in arguments if name.casefold() in _SIZES] + varying(rows, arguments)
            cells = [row["Runtime"] for row in rows]
            runtimes = quantities(cells, settings.decimal, comma_if_unclear=table.delimiter == ";")
            for row, runtime in zip(rows, runtimes, strict=True):
                shape = shape_of({name: row[name] for name in telling})
                name, disposition = row_name(operation, shape), row["Disposition"].casefold()
                if disposition in _NOT_RUN:
                    yield Figure(name, math.nan, "ms", shape, table=number)
                elif disposition in ("passed", "not_verified") and row["Status"].casefold() == "success":
                    yield Figure(name, runtime.value, "ms", shape, table=number, mark=runtime.mark)
                else:
                    yield FailedRow(name, f"{disposition}, with status {row['Status']}", disposition == "incorrect")
