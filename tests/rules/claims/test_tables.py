import textwrap

import pytest

from rules.claims.read import read

TWO_ROWS = {
    "markdown": "| N | Before (us) | After (us) |\n|---|---|---|\n| 64 | 30.0 | 20.0 |\n| 128 | 40.0 | 50.0 |",
    "no edges": "N | main | this PR\n-- | -- | --\n64 | 30 us | **20 us**\n128 | 40 us | 50 us",
    "new first": "| N | new (ms) | old (ms) |\n|-|-|-|\n| 64 | 2.0 | 3.0 |\n| 128 | 5.0 | 4.0 |",
    "rates": "| N | base TFLOPS | PR TFLOPS |\n|-|-|-|\n| 64 | 200 | 300 |\n| 128 | 500 | 400 |",
    "unit in the caption": "Latency in us:\n\n| N | before | after |\n|-|-|-|\n| 64 | 30 | 20 |\n| 128 | 40 | 50 |",
    "no unit": "| N | base | tiled | speedup |\n|-|-|-|-|\n| 64 | 20.0 | 30.0 | 1.50 |\n| 128 | 50.0 | 40.0 | 0.80 |",
    "ratio in the cell": "| N | base | tiled |\n|-|-|-|\n| 64 | 2.2 | 3.3 (1.50x) |\n| 128 | 5.5 | 4.4 (0.80x) |",
    "no unit or ratio": "Benchmark:\n\n| N | old | new |\n|-|-|-|\n| 64 | 30.0 | 20.0 |\n| 128 | 40.0 | 50.0 |",
    "no unit, change": "Benchmark:\n\n| N | old | new | delta |\n|-|-|-|-|\n| 64 | 20.0 | 30.0 | +50% |\n"
    "| 128 | 50.0 | 40.0 | -20% |",
    "per time": "| N | old rows_per_usec | new rows_per_usec |\n|-|-|-|\n| 64 | 20.0 | 30.0 |\n| 128 | 50.0 | 40.0 |",
    "written in Triton": "| N | loop us | triton us | x |\n|-|-|-|-|\n| 64 | 30.0 | 20.0 | 1.50 |\n"
    "| 128 | 40.0 | 50.0 | 0.80 |",
    "no roles": "| N | warp | block | speedup |\n|-|-|-|-|\n| 64 | 20 us | 30 us | 1.5x |\n"
    "| 128 | 50 us | 40 us | 0.8x |",
    "time ratio": "| N | old | new | new/old |\n|-|-|-|-|\n| 64 | 30 us | 20 us | 0.67x |\n"
    "| 128 | 40 us | 50 us | 1.25x |",
    "delta": "| N | old | new | delta |\n|-|-|-|-|\n| 64 | 30 us | 20 us | -10 us |\n| 128 | 40 us | 50 us | +10 us |",
    "ratios alone": "| N | speedup |\n|-|-|\n| 64 | 1.5x |\n| 128 | 0.8x |",
    "percentages alone": "| N | throughput |\n|-|-|\n| 64 | +50% |\n| 128 | -20% |",
    "lower is better": "Time, lower is better:\n| N | vs main |\n|-|-|\n| 64 | 0.6667x |\n| 128 | 1.25x |",
    "arrows": "| N | regs | time (us) |\n|-|-|-|\n| 64 | 96 → 64 | 30 → 20 |\n| 128 | 96 → 64 | 40 → 50 |",
    "memory beside": "| N | old ms | new ms | old MB | new MB |\n|-|-|-|-|-|\n"
    "| 64 | 3 | 2 | 90 | 10 |\n| 128 | 4 | 5 | 90 | 10 |",
    "spread": "| N | t/s master | t/s PR |\n|-|-|-|\n| 64 | 20.0 ± 0.1 | 30.0 ± 0.2 |\n"
    "| 128 | 50.0 ± 0.1 | 40.0 ± 0.3 |",
    "aligned": "  N    before     after\n  64   30.0 us    20.0 us\n  128  40.0 us    50.0 us",
    "fenced": "```\nN     old_us   new_us\n----  ------   ------\n64    30.0     20.0\n128   40.0     50.0\n```",
    "tabs": "N\told (us)\tnew (us)\n64\t30\t20\n128\t40\t50",
    "data frame": "```\ntime-ms:\n       N  Baseline  Fused\n0   64.0      3.00   2.00\n1  128.0      4.00   5.00\n```",
    "wrapped": "| N | time before this change | time after this\nchange |\n\n|---|---|---|\n"
    "| 64 | 30 us | 20 us\n|\n| 128 | 40 us |\n50 us |",
    "html": "<table><tr><th>N</th><th>Old (us)</th><th>New (us)</th></tr>\n<tr>\n"
    "<td>64</td><td>30</td><td><b>20</b></td></tr>"
    "<tr><td>128</td><td>40</td><td>50</td></tr></table>",
    "details": "<details><summary>Runs</summary>\n\n| N | old | new |\n|-|-|-|\n"
    "| 64 | 3 ms | 2 ms |\n| 128 | 4 ms | 5 ms |\n</details>",
    "a row a side": "| | N=64 | N=128 |\n|-|-|-|\n| before | 30 us | 40 us |\n| after | 20 us | 50 us |",
    "a table a side": "Before:\n\n| N | us |\n|-|-|\n| 64 | 30 |\n| 128 | 40 |\n\nAfter:\n\n"
    "| N | us |\n|-|-|\n| 64 | 20 |\n| 128 | 50 |",
    "a log a side": "**main**\n```\nN=64: 9 runs, 30 us\nN=128: 9 runs, 40 us\n```\n**This PR**\n"
    "```\nN=64: 12 runs, 20 us\nN=128: 7 runs, 50 us\n```",
    "unit in the label": "### Before\n```\nN=64 time (us):  30\nN=128 time (us):  40\n```\n"
    "### After\n```\nN=64 time (us):  20\nN=128 time (us):  50\n```",
    "sizes on their own line": "Before:\n```\nrun N=64\ntime: 30 us\nrun N=128\ntime: 40 us\n```\n"
    "After:\n```\nrun N=64\ntime: 20 us\nrun N=128\ntime: 50 us\n```",
    "keys and values": "Before\n```\nN=64 hit=0.5 tok/s=20.0\nN=128 hit=0.5 tok/s=50.0\n```\n"
    "After\n```\nN=64 hit=0.6 tok/s=30.0\nN=128 hit=0.7 tok/s=40.0\n```",
    "missing cells": "| N | old | new |\n|-|-|-|\n| 64 | 3 ms | 2 ms |\n| 128 | 4 ms | 5 ms |\n"
    "| 256 | OOM | 6 ms |\n| 512 | n/a | 7 ms |\n| 999 | n/a | 8 ms |",
    "with counts of runs": "Before:\n\n| N | us | Iterations |\n|-|-|-|\n| 64 | 30 | 900 |\n| 128 | 40 | 700 |\n\n"
    "After:\n\n| N | us | Iterations |\n|-|-|-|\n| 64 | 20 | 1300 |\n| 128 | 50 | 500 |",
    "lines": "Measured:\n  N=64     300 GFLOPS (was 200)\n  N=128    410        (was 512.5)",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("form", TWO_ROWS)
def test_every_form_of_table_reads_the_same(form, newline):
    claims = read(f"Tune\n\n{TWO_ROWS[form]}\n".replace("\n", newline))
    assert [(round(claim.ratio, 2), claim.dims, claim.against) for claim in claims] == [
        (1.5, {"N": 64}, "parent"),
        (0.8, {"N": 128}, "parent"),
    ]


def table(*rows):
    header, *rest = (f"| {row} |" for row in rows)
    return "\n".join([header, "|" + "---|" * (header.count("|") - 1), *rest])


def test_each_row_may_have_its_own_metric():
    rows = (
        "Throughput (tok/s) | 200 | 300",
        "Mean latency (ms) | 50 | 40",
        "Peak memory (GB) | 8 | 4",
        "Requests | 9 | 9",
    )
    assert [(c.ratio, c.shape) for c in read(table("Metric | Before | After", *rows))] == [
        (1.5, None),
        (1.25, None),
        (2, None),
    ]


def test_each_baseline_gives_a_claim():
    claims = read(table("shape | cuBLAS | main | ours", "64x64 | 10 us | 30 us | 20 us"))
    assert [(c.ratio, c.against, c.baseline, c.sizes) for c in claims] == [
        (0.5, "other", "cuBLAS", (64, 64)),
        (1.5, "parent", "main", (64, 64)),
    ]


def test_two_unnamed_variants_are_compared_but_not_taken_for_the_parent():
    (claim,) = read(table("N | narrow tile | wide tile", "8 | 20 us | 25 us"))
    assert (claim.ratio, claim.against, claim.baseline) == (0.8, "other", "narrow tile")
    assert [claim.kind for claim in read(table("N | forward | backward", "8 | 20 us | 25 us"))] == ["unread"]


def test_the_variant_that_the_caption_beats_is_the_baseline():
    (claim,) = read("It beats the ring:\n\n| N | tree (us) | ring (us) |\n|-|-|-|\n| 64 | 20 | 30 |")
    assert (claim.ratio, claim.baseline) == (1.5, "ring")


def test_a_percentage_in_a_cell_ties_a_rival_to_the_change():
    (claim,) = read("Benchmark:\n\n| N | tiled | cudnn |\n|-|-|-|\n| 64 | 2.2 | 3.3 (+50%) |")
    assert (claim.ratio, claim.against, claim.baseline) == (1.5, "other", "cudnn")


def test_a_column_of_ratios_may_have_words_in_it():
    claims = read("| N | speedup |\n|-|-|\n| 8 | parity |\n| 16 | flat |\n| 64 | 1.5x |")
    assert [(claim.ratio, claim.dims) for claim in claims] == [(1.5, {"N": 64})]


@pytest.mark.parametrize(("title", "count"), [("Fix a flag", 0), ("Optimize the scan", 1)])
def test_output_in_a_test_plan_is_a_claim_only_of_a_change_for_speed(title, count):
    output = "N   torch-latency   scan-latency\n64  0.30            0.20"
    assert len(read(f"{title}\n\nTest Plan:\n```\n{output}\n```")) == count


def test_columns_are_paired_with_their_own_twins():
    text = table("N | fwd old | bwd old | fwd new | bwd new", "8 | 3 ms | 10 ms | 2 ms | 8 ms")
    assert [claim.ratio for claim in read(text)] == [1.5, 1.25]


def test_cards_dtypes_and_summaries_in_rows():
    rows = "H100 | bf16 | 1.2x", "MI300X | fp8 | 1.1-1.4x", "geomean | | 1.25x"
    assert [(c.ratio, c.over, c.hardware, c.dtype, c.shape) for c in read(table("GPU | dtype | speedup", *rows))][
        :3
    ] == [
        (1.2, "unstated", ("H100",), "bf16", None),
        (1.1, "worst", ("MI300X",), "fp8", None),
        (1.4, "best", ("MI300X",), "fp8", None),
    ]
    assert read(table("N | speedup", "8 | 1.2x", "Geomean | 1.25x"))[1].over == "geomean"


def test_two_logs_with_like_lines_are_paired_in_order():
    text = "Before:\n```\ntime: 30 us\ntime: 80 us\n```\nAfter:\n```\ntime: 20 us\ntime: 40 us\n```"
    assert [claim.ratio for claim in read(text)] == [1.5, 2]


def test_each_after_has_its_own_before():
    times = {"H100 before": 30, "H100 after": 20, "B200 before": 10, "B200 after": 5}
    text = "".join(f"## {side}\n```\nscan: {time} us\n```\n" for side, time in times.items())
    assert [(claim.ratio, claim.hardware) for claim in read(text)] == [(1.5, ("H100",)), (2, ("B200",))]


def test_a_variant_may_be_named_for_memory_and_a_row_for_its_bytes():
    (claim,) = read(table("Size | shared_mem | ours | vs shared_mem", "2KB | 30 us | 20 us | 1.5x"))
    assert (claim.ratio, claim.against, claim.baseline, claim.shape) == (1.5, "other", "shared_mem", "2KB")


def test_columns_with_and_without_something_are_two_subjects():
    text = table("API | with graphs | without graphs", "old | 30 us | 80 us", "new | 20 us | 40 us")
    assert {1.5, 2} <= {claim.ratio for claim in read(text)}


def test_a_table_of_how_things_stood_only_gives_the_old_times():
    before, after = (table("N | mine | torch", f"8 | {time} us | 10 us") for time in (30, 20))
    claims = read(f"## Before (main)\n\n{before}\n\n## After (this PR)\n\n{after}")
    assert [(claim.ratio, claim.against) for claim in claims] == [(0.5, "other"), (1.5, "parent")]


def test_the_column_that_a_ratio_names_is_the_baseline():
    (claim,) = read(table("seq\\_len | mine | theirs | vs theirs", "8 | 20 us | 30 us | 1.5x"))
    assert (claim.ratio, claim.baseline, claim.dims) == (1.5, "theirs", {"seq_len": 8})


def test_a_log_may_be_fenced_as_source_code():
    (claim,) = read("main:\n```c++\nscan 30 us\n```\nthis PR:\n```c++\nscan 20 us\n```")
    assert claim.ratio == 1.5


def test_how_things_stood_before_is_no_claim():
    assert [c.ratio for c in read("Speed vs Triton:\n" + table("N | before | after", "8 | 0.6x | 1.3x"))] == [1.3]
    assert [c.ratio for c in read(table("kernel | speedup", "baseline | 1.00x", "tiled | 1.4x"))] == [1.4]


@pytest.mark.parametrize(
    "text",
    [
        table("N | time (us) | p90 (us)", "8 | 20.5 | 30.5"),
        table("kernel | regs before | regs after", "scan | 96 | 64"),
        table("N | old memory | new memory | saving", "8 | 90 MB | 60 MB | 1.5x"),
        "TFLOPS:\n| baseline | tiled |\n| 8 | 40.0 | 50.0 | 60.0 |",
        table("N | old error | new error", "8 | 0.003 | 0.002"),
        "Compile time:\n\n" + table("file | before | after", "scan.cu | 90 s | 30 s"),
        "Benchmark memory:\n\n" + table("N | before | after", "8 | 90.5 | 30.5"),
    ],
)
def test_tables_that_claim_no_speed(text):
    assert [claim for claim in read(text) if claim.kind == "speed"] == []


@pytest.mark.parametrize("width", range(24, 80, 7))
def test_wrapping_changes_neither_claims_nor_ids(width):
    text = (
        "On an RTX 4090 the fused scan goes from 30.5 us to 20.1 us at M=64, and it is up to 1.8x faster than cuDNN"
        " in bf16. The outputs are bit-identical to main, and there is no regression on A100."
    )
    assert len(read(text)) == 4
    assert read(textwrap.fill(text, width, break_on_hyphens=False)) == read(text)


def test_colour_codes_and_decomposed_accents_change_nothing():
    assert read("Zoe\u0308's scan: \x1b[32m30 us\x1b[0m -> 20 us") == read("Zoë's scan: 30 us -> 20 us") != ()
