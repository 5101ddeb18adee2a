"""A description that speaks of a gain never reads as nothing, and housekeeping always does."""

import pytest

from rules.claims.read import read, without_code


def kinds(text):
    return [claim.kind for claim in read(text)]


@pytest.mark.parametrize(
    "text",
    [
        "Binary search latency drops from 40 us to 20 us.",
        "The search takes 20 us, down from 40 us.",
        "Draining pending tiles is now 2x faster.",
        "The deferred reduction is 2x faster.",
        "Masking future tokens is 2x faster.",
        "The potential kernel is 2x faster.",
        "Projected queries load 2x faster.",
        "Index build time drops from 40 ms to 20 ms.",
        "Tokens that are discarded are skipped, 2x faster.",
        "## Follow-up to #12\n\nIt is 2x faster.",
        "2x faster JSON parsing.",
        "Upload latency is cut by 50%.",
    ],
)
def test_one_word_does_not_hide_a_claim(text):
    assert [(claim.kind, claim.ratio) for claim in read(text)] == [("speed", 2)]


@pytest.mark.parametrize(
    "body",
    [
        "```\nM before after\n64 20us 10us\n```",
        "```\nM,before,after\n64,20,10\n```",
        "```python\n# before: 40 us\n# after: 20 us\n```",
        '```json\n{"before_us": 40, "after_us": 20}\n```',
        "There is a small throughput hit, of about 1%.",
        "It shaves off just about 1 ms.",
        "This should be 10% faster.",
        "No copy means 2x faster decode.",
        "The follow-up reduction is 2x faster.",
        "Peak memory: 10 GB vs 4 GB",
        "It now reaches 160 TFLOPS.",
        "Long rows +8-15%.",
        "Against the library, wide rows +12pp.",
        "Host side +0.4%, same config and tests.",
        "GEMM: [96.4]TFlop/s",
        "```\n[ OK ] Bench.Scan 450 GB/s (12 ms)\n```",
        "D=64: 18.2 TFLOPS [OK]",
        "The win over the earlier tiling comes to somewhere near 7%.",
        "Perf ours/cuBLAS: 80%",
        "old/new: 30.0/20.0 us",
        "| build | time |\n|-|-|\n| release | 3.0 ms |\n| this PR | 2.0 ms |",
        "| N | time reduction |\n|-|-|\n| 64 | 20% |",
        "**Performance on A100**\n\nRun with the default flags.\n\n```\nf16 B=8 232.6 304.7\n```",
        "Tiled: 20 us\nPlain: 30 us",
        "After a warm-up that is long enough for the clocks to settle, a call takes 20 us.",
        "The build passed on every platform that we have, and a call averages 20 us.",
        "Where a block holds few elements, as it does for short rows, there was a 40% regression.",
        "Rows that must be masked are 2x faster.",
        "Radix search time drops by 30%.",
        "| N | A | B | C |\n|-|-|-|-|\n| 8 | 3 us | 4 us | 5 us |",
        "## Benchmark\n\n![](https://example.com/a.png)",
        '<img alt="scan_speed" src="https://example.com/a.png">',
    ],
)
def test_a_comparison_that_cannot_be_read_is_listed(body):
    assert "unread" in kinds(f"Rework the scan\n\n{body}")


def test_what_is_unread_is_listed_beside_what_is_read():
    assert kinds("It is 2x faster. Rows that must be masked are 5x faster.") == ["speed", "unread"]


@pytest.mark.parametrize(
    "text",
    [
        "perf: tile the loop",
        "perf(scan): tile the loop",
        "[Kernel][Perf] Tile the loop",
        "Optimize the scale kernel",
        "Speed up the scan and add tests",
        "Speed up binary search",
        "Faster scan",
        "Make the tile a compile time constant\n\nThis improves performance.",
        "Optimize log softmax",
        "Speed up graph replay",
        "Fuse the column sums\n\nThis improves performance.",
        "Allow odd sizes. Also optimize the last barrier.",
        "[sm90] Tune the tile sizes",
        "Fix a performance regression",
        "Reduce launch overhead",
        "Tile the loop\n\nLatency is halved.",
        "Tile the loop\n\nThe old loop was a performance bottleneck.",
        "Tile the loop\n\nIt has the same speed as the old one.",
        "Perf-tune the scan",
        "Tile the loop\n\nOdd sizes took the slower path.",
        "Tile the loop\n\nThe performance was really poor on short rows.",
        "Tile the loop\n\nThe loads stay in 32 bits for performance reasons.",
        "Add a scan\n\n* scan: optimize the carry\n* lint",
        "Move CI to a new image\n\n* faster layernorm\n* lint",
        "Tile the loop\n\nThis improves decode throughput.",
        "Tile the loop\n\nThe loads are reordered for better performance.",
    ],
)
def test_speed_as_a_purpose_is_an_intent(text):
    assert [(claim.kind, claim.ratio) for claim in read(text)] == [("intent", None)]


@pytest.mark.parametrize(
    "body",
    [
        "One thread did the sum, which is very slow.",
        "The copy on every call was expensive.",
        "The lock had become a bottleneck.",
        "Aligned rows allow more efficient loads.",
        "Zeroing the output is wasted work.",
        "Short rows had low performance.",
        "It fixes the perf regression reported in #12.",
        "The compile time of this one is far shorter than it used to be on main, and its throughput is as it was.",
        "* unroll and optimize the inner loop\n* lint",
        "* avoid register spills\n* lint",
    ],
)
def test_any_mention_of_speed_is_an_intent_where_nothing_else_was_read(body):
    assert kinds(f"Rework the scan\n\n{body}") == ["intent"]
    assert kinds(f"Rework the scan\n\n{body}\n\nIt reaches 160 TFLOPS.") == ["unread"]
    assert "intent" not in kinds(f"Rework the scan\n\n{body}\n\nIt is 2x faster.")


@pytest.mark.parametrize(
    "body",
    [
        "This should be performance neutral.",
        "It brings no decode slowdown.",
        "The tail is masked at no measurable cost.",
        "An A/B run is within the noise.",
        "No performance impact expected.",
        "Throughput is essentially unchanged.",
        "Odd sizes now work, at perf parity.",
        "The extra barrier is inside run-to-run variation.",
        "The benchmarks stay the same.",
        "Its compile time is shorter, with no change in kernel runtime.",
    ],
)
def test_a_mention_that_promises_no_gain_needs_none(body):
    assert [(claim.kind, claim.ratio) for claim in read(f"Rework the scan\n\n{body}")] == [("speed", 1)]


@pytest.mark.parametrize(
    "body",
    [
        "The count stays on the device, which avoids a host sync.",
        "This saves one kernel launch.",
        "A cache avoids a query on every call.",
        "Skip useless loads in the tail.",
        "Batches amortize the lock.",
        "The check leaves the hot path.",
        "Copies go on a second stream, to overlap them with the sum.",
        "Short rows underutilize the GPU.",
        "The old loop was launch-bound.",
        "The copy showed significant regressions.",
        "It improves the tree merging time.",
        "This helps noticeably with wide heads.",
    ],
)
def test_speed_in_other_words_is_an_intent_where_nothing_else_was_read(body):
    assert kinds(f"Rework the scan\n\n{body}") == ["intent"]
    assert kinds(f"Rework the scan\n\n{body} Outputs are bit-identical.") == ["accuracy", "intent"]
    assert kinds(f"Rework the scan\n\n{body}\n\nIt is 2x faster.") == ["speed"]
    assert kinds(f"docs: describe the scan\n\n{body}") == []


@pytest.mark.parametrize(
    "text",
    [
        "Cut compile time by sharing one template, for a small performance penalty",
        "Make the index a compile time value\n\nA multiply is cheaper than a branch.",
        "Dispatch on the whole family\n\nIt was a perf regression on every sm_8?",
    ],
)
def test_a_word_that_is_further_off_does_not_rule_speed_out(text):
    assert kinds(text) == ["intent"]


def test_what_the_code_has_to_do_does_not_make_its_gain_a_plan():
    assert kinds("Rework the scan\n\nWe no longer have to transpose and it is 2x faster.") == ["speed"]


def test_a_change_with_no_code_claims_nothing_of_outputs_unless_a_block_does():
    prose = "Compare in bf16\n\nOutputs match PyTorch. It is 2x faster."
    block = "Compare in bf16\n\n```kernelgate\nclaims:\n- {kind: accuracy}\n```"
    assert [claim.kind for claim in without_code(read(prose), prose)] == ["speed"]
    assert [claim.kind for claim in without_code(read(block), block)] == ["accuracy"]


def test_an_outcome_takes_the_place_of_the_intent_and_no_regression_does_not():
    assert kinds("perf: tile the loop\n\nIt is 2x faster.") == ["speed"]
    assert sorted(kinds("perf: tile the loop\n\nNo regression on H100.")) == ["intent", "speed"]


@pytest.mark.parametrize(
    "text",
    [
        "Speed up CI",
        "Speed up the build\n\nIt goes from 9 min to 4 min.",
        "docs: explain how to optimize a kernel",
        "Add a perf dashboard",
        "Update the benchmark script\n\n```\nscan 20 us\nsort 30 us\n```",
        "Optimize imports",
        "Fix the Adam optimizer",
        "[optim] Fix the step count",
        'Revert "Optimize the scan"',
        "Rename\n\n```python\n# before\nscan(x, 1, 2)\n# after\nscan(x, axis=1)\n```",
        "Shrink the test shapes\n\nPeak memory goes from 70 GB to 35 GB.",
        "Sweep more sizes\n\nThe benchmark has about 100x as many points.",
        "Add a perf logger mode",
        "Add a column to the benchmark\n\n* correct the peak (900 TFLOPS)",
        "perf.py: Take the path as an argument",
        "Documentation for performance tuning",
        "Use short tracebacks\n\nThat gives a 10% speed up of pytest.",
        "Bump torch 2.4 -> 2.5",
        "Use C++20 fold expressions",
        "Add a target\n\nIts 200 GB/s is from the datasheet. Performance tuning is out of scope.",
        "Add a scan\n\n* add the kernel\n* fix build error\n* fix a crash in the perf logger",
        "Add a scan\n\n* add the kernel\n* fixed a compile error after the merge",
        "Fix the tail\n\nThe binary size changes too (-12%).",
        "Fix the tail\n\nIt does not avoid the copies. A follow-up will amortize the lock.",
        "Fix the tail\n\nThis avoids a deadlock between two launches. The two slices used to overlap.",
        "Fix the tail\n\nTested on an Atlas 800T A3.",
        "Fix the tail\n\nThe low-latency kernel had the same bug.",
        "Fix the tail\n\nCI time drops by 30%. Compilation is 3x faster.",
        "Fix the tail\n\n#412 made the scan 2x faster.",
        "Fix the tail\n\nA follow-up will make it 2x faster.",
        "Fix the tail\n\nRaise the timeout from 100 ms to 500 ms.",
        "Fix the tail\n\n```\n[ OK ] Scan.Tail (12 ms)\n[ OK ] Scan.Head (30 ms)\n```",
        "Fix the tail\n\n```\n[ OK ] ScanWithAVeryLongFixtureName/Tails.OfEveryLengthAndType/3 (12 ms)\n```",
        "Fix the tail\n\nPerformance\n\nRe-enable slow-accum.",
        "Fix the tail\n\nPerformance impact: N/A",
        "Fix the tail\n\n## Performance Impact\nNone.",
        "Fix the tail\n\nThe slow path now checks the fastest-varying dimension.",
        "Fix the tail\n\nThe slow tests are skipped.",
        "Fix the tail\n\n- [ ] Performance improvement\n- [x] Bug fix",
        "Fix the tail\n\nThe page now looks like this:\n\n![](https://example.com/perf.png)",
    ],
)
def test_what_is_clearly_about_something_else_passes_quietly(text):
    assert read(text) == ()
