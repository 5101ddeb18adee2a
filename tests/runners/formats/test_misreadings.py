"""Outputs whose figures are easily dropped, merged or scaled wrongly."""

import json
import random

import pytest
from pytest import approx

from runners.formats.figure import OutputError
from runners.formats.read import failure_line
from runners.formats.settings import OutputSettings
from tests.support.outputs import TRITON, google, reading, values

NAMED = r"^\s*(?P<name>\w+): (?P<value>[\d.]+) (?P<unit>ms)"


def in_ms(text, format, **settings):
    found = reading(text, format, **settings)
    assert found.unread == ()
    return {name: round(result.value * 1e3, 9) for name, result in found.results.items()}


@pytest.mark.parametrize(
    ("log", "rows"),
    [
        (
            "GPU 0\nforward\na: 1 ms\nb: 2 ms\nbackward\na: 3 ms\nb: 4 ms",
            "a (forward)|b (forward)|a (backward)|b (backward)",
        ),
        ("== fwd ==\nwarming up\na: 1 ms\n== bwd ==\nwarming up\na: 2 ms", "a (fwd)|a (bwd)"),
        (
            "q4\n  dot (0.25 MB)\n    a: 1 ms\n  add\n    a: 2 ms\nq8\n  dot\n    a: 3 ms",
            "a (q4 dot)|a (q4 add)|a (q8 dot)",
        ),
        ("f16\nfwd\na: 1 ms\nbwd\na: 2 ms\nf32\nfwd\na: 3 ms\nbwd\na: 4 ms", "a (fwd)|a (bwd)|a (fwd #2)|a (bwd #2)"),
        ("a: 1 ms\nwith fusion:\na: 2 ms", "a|a (with fusion)"),
    ],
)
def test_rows_of_one_name_under_different_headings_stay_apart(log, rows):
    assert in_ms(log, "pattern", pattern=NAMED) == {name: n for n, name in enumerate(rows.split("|"), 1)}


def test_repeats_are_still_one_row_whatever_passes_between_them():
    log = "".join(f"[12:00:0{n}] Run {n}/3, loss 0.{n}5\n  a: {n} ms\n  b: 7 ms\n" for n in (1, 2, 3))
    assert in_ms(f"Starting\n{log}", "pattern", pattern=NAMED) == {"a": 2, "b": 7}


def test_a_size_that_the_settings_leave_out_still_tells_rows_apart():
    log = "block 32 | time 1.5 ms\nblock 64 | time 2.5 ms"
    assert in_ms(log, "pattern", pattern=r"time (?P<value>\S+)", unit="ms") == {
        "block 32 | time": 1.5,
        "block 64 | time": 2.5,
    }
    table = "op,dtype,run,ms\nadd,f16,1,1\nadd,f16,2,3\nadd,f32,1,5"
    assert in_ms(table, "csv", column="ms", keys=("op",)) == {"op=add (dtype=f16)": 2, "op=add (dtype=f32)": 5}


def test_rows_of_different_tables_stay_apart():
    tables = "Forward\nop,ms\nadd,1\n\nBackward\nop,ms\nadd,2\n"
    assert in_ms(tables, "csv", column="ms") == {"op=add (Forward)": 1, "op=add (Backward)": 2}
    assert in_ms(tables, "csv", column="ms", rows="Back") == {"op=add (Backward)": 2}
    assert len(values(tables, "csv", column="ms", rows="add$")) == 2
    assert len(values(TRITON * 2, "triton", column="Fused FP16")) == 4
    assert len(values(google({"name": "a", "real_time": 1}) * 2, "google-benchmark")) == 2


def test_no_figure_of_a_sectioned_log_is_lost():
    chance = random.Random(0)
    for _ in range(100):
        headings = chance.choices(["fp16", "fp32", "forward", "backward", "n = 64"], k=chance.randint(2, 6))
        headings = [text for text, before in zip(headings, ["", *headings], strict=False) if text != before]
        figures = iter(range(1, 99))
        log = "".join(
            f"{' ' * chance.randrange(3)}{text}\n" + "".join(f"   {name}: {next(figures)} ms\n" for name in "ab")
            for text in headings
        )
        assert sorted(in_ms(log, "pattern", pattern=NAMED).values()) == list(range(1, next(figures)))


@pytest.mark.parametrize(
    ("table", "keys", "rows"),
    [
        ("op,ms\nadd,1\ngemm<128,64>,2", (), ["op=add", "op=gemm<128,64>"]),
        ("op,n,ms\nadd,8,1\nadd, fused,8,2", (), ["op=add", "op=add,fused"]),
        ("op,shape,ms\nadd,(8, 4),1\nadd,[2,2],2", ("op", "shape"), ["op=add shape=(8,4)", "op=add shape=[2,2]"]),
        ("op,ms,note\nadd,1,cold\nmul,2", (), ["op=add", "op=mul"]),
        ("op,n,ms\nadd,8,1\n,16,2", ("op", "n"), ["op=add n=8", "op=add n=16"]),
        ("op,n,ms\nadd,8,1\n,16,2", ("op",), ["op=add (n=8)", "op=add (n=16)"]),
        ("op,ms\nmax,1\nmean,2", (), ["op=max", "op=mean"]),
        ("op,ms\ntotal,1\nsum,2\nTotal (2),3", (), ["op=total", "op=sum"]),
        ("op,ms\n#1,1\n# skipped,9\n#2,2", (), ["op=#1", "op=#2"]),
    ],
)
def test_no_row_is_dropped_for_its_name_or_an_empty_cell(table, keys, rows):
    assert in_ms(table, "csv", column="ms", keys=keys) == dict(zip(rows, (1, 2), strict=True))


@pytest.mark.parametrize("line", ["mul,8,2,5", "mul,2.5", ",,7"])
def test_a_line_that_does_not_fit_its_table_is_reported(line):
    assert reading(f"op,n,ms\nadd,8,1\n{line}\n\nDevice 0, 80 GB", "csv", column="ms").unread == (line,)


@pytest.mark.parametrize("line", ["gemm<8,4>: 2 ms", "soft max: 2 ms", "b: 1.2 s", "b: 2e-05 ms", "b: 1,024.5 ms"])
def test_a_line_that_the_pattern_just_misses_is_reported(line):
    log = f"a: 1 ms\n\n{line}\nTotal time: 3 ms\nmemory: 5 MB"
    assert reading(log, "pattern", pattern=NAMED).unread == (line,)
    assert reading(log, "pattern", pattern=NAMED, rows="^a$").unread == ()


def test_a_pattern_may_choose_its_rows():
    log = "ours: 1 ms\ntorch: 2 ms"
    assert in_ms(log, "pattern", pattern=r"^(?P<name>ours|fused): (?P<value>\S+) ms", unit="ms") == {"ours": 1}


def test_a_part_of_a_number_is_never_taken_for_it():
    assert in_ms("t = 2.5e-03 ms", "pattern", pattern=r"= (?P<value>[\d.]+)", unit="ms") == {"result": 2.5e-3}
    for figure in ("1,024.5", "2.5e-03"):
        with pytest.raises(OutputError, match=f"of the figure `{figure}`"):
            reading(f"t = {figure} ms", "pattern", pattern=r"(?P<value>[\d.]+) ms", unit="ms")


@pytest.mark.parametrize(
    "table",
    [
        "op,time\nadd,90\nTimes are in seconds (s).",
        "All results in s\nop,time\nadd,90",
        "Latency [s]\nop,time\nadd,90\nBandwidth is in GB/s",
        "op,time\n,s\nadd,90",
        "op,time\nadd,90\nAll times are seconds.",
        "op,time,unit\nadd,1.5,min",
        "unit,op,time,bandwidth_unit\ns,add,90,GB/s",
        "op,Time (s)\nadd,90",
        "op,time\nadd,1.5 min",
        "op,time\nadd,90 ± 2 s",
        "op,time\nadd,90 s +/- 200 ms",
        "op,time\nadd,90000 (±3%)",
        "op,time\nadd,90000*\nsetup (s): 3",
    ],
)
def test_the_outputs_own_unit_outranks_the_policys(table):
    assert in_ms(table, "csv", column="time", unit="ms") == {"op=add": 90_000}


def test_each_table_has_the_unit_of_its_own_title_or_footer():
    first, second, rows = "op,t\na,1\n", "op,t\nb,2\n", {"op=a": 1000, "op=b": 2}
    assert in_ms(f"{first}in seconds\n{second}in ms", "csv", column="t", unit="us") == rows
    assert in_ms(f"in seconds\n{first}in ms\n{second}", "csv", column="t", unit="us") == rows
    with pytest.raises(OutputError, match="unit is unsure"):
        reading(f"in seconds\n{first}in ms", "csv", column="t", unit="us")


@pytest.mark.parametrize(("rest", "ms"), [("s", 1500), ("min", 90_000), ("± 0.1 s", 1500), ("min 1.2 max 1.9", 1.5)])
def test_a_unit_that_the_pattern_leaves_out_counts(rest, ms):
    assert in_ms(f"avg 1.5 {rest}", "pattern", pattern=r"avg (?P<value>[\d.]+)", unit="ms") == {"result": ms}


@pytest.mark.parametrize(("figure", "cause"), [("1 min 30 s", "one number"), ("1m30s", "one number")])
def test_a_time_in_parts_is_refused(figure, cause):
    with pytest.raises(OutputError, match=cause):
        reading(f"avg {figure}", "pattern", pattern=r"avg (?P<value>\d+)", unit="s")


def test_an_unknown_unit_is_not_taken_for_the_policys():
    with pytest.raises(OutputError, match="is in `ticks`, which is neither"):
        reading("op,t\na,5 ticks", "csv", column="t", unit="ms")
    assert in_ms("op,time (min),n\na,5,1", "csv", column="time (min)", unit="ms") == {"op=a": 5}
    assert in_ms("op,time (min),n\na,5,1", "csv", column="time", unit="ms") == {"op=a": 300_000}


def test_decimal_settles_a_mark_that_is_unclear():
    table = "op|ms\na|1,250"
    assert (in_ms(table, "csv", column="ms"), reading(table, "csv", column="ms").marks) == ({"op=a": 1250}, {"unclear"})
    assert in_ms(table, "csv", column="ms", decimal=",") == {"op=a": 1.25}


@pytest.mark.parametrize(
    "table",
    [
        "┏━━━┳━━━━┓\n┃ M ┃ ms ┃\n┡━━━╇━━━━┩\n│ 8 │ 1  │\n├───┼────┤\n│ 9 │ 2  │\n└───┴────┘",
        "+---+----+\n| M | ms |\n+===+====+\n| 8 | 1 ± 0.1 |\n+---+----+\n| 9 | 2±0.2 |\n+---+----+",
        "| **M** | `ms` |\n|:--|--:|\n| 8 | **1** |\n| 9 | 2 |",
        "M | ms\n--- | ---\n8 | 1\n9 | 2",
        "in ms now\n  M     ms   GB/s\n ---  ----  ----\n  8      1    3.5\n  9      2    4.5\n\ndone in 3 tries",
        "[0]:M,N,us,ms\n    8,4,1000,1\n    --Solution index: 3\n[1]:M,N,us,ms\n    9,4,2000,2",
    ],
)
def test_tables_as_programs_draw_them(table):
    assert in_ms(table, "csv", column="ms") == {"M=8": 1, "M=9": 2}


def test_a_first_column_without_a_heading_names_the_rows_unless_it_counts_them():
    compared = "      |  ours  |  torch\n1 threads: ------\n  [8, 4]  |  1.0  |  3.0\n\nTimes are in seconds (s)."
    assert in_ms(compared, "csv", column="ours", better="lower") == {"[8, 4]": 1000}
    assert in_ms(",op,ms\n0,a,1\n1,b,2", "csv", column="ms") == {"op=a": 1, "op=b": 2}


def test_llama_benchs_default_table_gives_the_rows_of_its_json():
    table = "| model | size | threads | test | t/s |\n| - | -: | -: | -: | -: |\n"
    table += "| tiny | 1.5 GiB | 2 | pp512 | 900.50 ± 1.20 |\n| tiny | 1.5 GiB | 4 | tg128 @ d64 | 30.25 ± 0.11 |\n"
    results = reading(f"{table}\nbuild: 1a2b3c4 (1)", "llama-bench").results
    assert {name: (result.value, result.shape) for name, result in results.items()} == {
        "pp512 threads=2": (900.5, {"n_prompt": 512, "threads": 2}),
        "tg128 @ d64 threads=4": (30.25, {"n_gen": 128, "n_depth": 64, "threads": 4}),
    }


RECORDS = [{"n": 8, "name": "a", "time": 1.0, "unit": "ms"}, {"n": 8, "name": "b", "time": "2000 us"}]


@pytest.mark.parametrize(
    ("text", "settings", "rows"),
    [
        (json.dumps(RECORDS, indent=2), {}, ["name=a", "name=b"]),
        ("\n".join(map(json.dumps, RECORDS)), {"keys": ("name", "n")}, ["name=a n=8", "name=b n=8"]),
        (json.dumps({"gpu": "x", "results": RECORDS}), {"keys": ("gpu", "name")}, ["gpu=x name=a", "gpu=x name=b"]),
        ('{"a": {"time": [0.5, 1, 9]}, "b": {"time": 2}, "c": {"time": null}}', {}, ["a", "b"]),
        ('{"op": "a", "n": 1, "time": 1}{"op": "a", "n": 2, "time": 2}', {}, ["op=a (n=1)", "op=a (n=2)"]),
        ('[{"op": "a", "t": {"p50": 1}}, {"op": "b", "t": {"p50": 2}}]', {"column": "t.p50"}, ["op=a", "op=b"]),
    ],
)
def test_json_by_the_name_of_a_field(text, settings, rows):
    settings = {"column": "time", "unit": "ms"} | settings
    assert in_ms(text, "json", **settings) == approx(dict(zip(rows, (1, 2), strict=True)))


def test_json_that_says_nothing_failed():
    settings = OutputSettings(format="json")
    assert not failure_line(settings, ['{"failed": false}']) and failure_line(settings, ['{"status": "failed"}'])


def test_sizes_inside_a_name_are_its_shape():
    (result,) = reading(
        "MUL(type=q4_0,m=4096,n=1): 2 us", "pattern", pattern=r"^(?P<name>\S+): (?P<value>.+)", unit="us"
    ).results.values()
    assert result.shape == {"m": 4096, "n": 1}
