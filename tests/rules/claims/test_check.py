from pathlib import Path

import pytest

from rules.claims.check import check
from rules.claims.read import read
from rules.claims.settings import ClaimSettings, Peak
from rules.claims.warnings.peaks import PEAKS
from rules.settings_file import load

TABLE = (
    "| N | before | after |\n|-|-|-|\n| 64 | 12.0 us | 10.0 us |\n| 128 | 22.0 us | 20.0 us |\n"
    "| 256 | 36.0 us | 40.0 us |"
)


def warnings(text, **settings):
    findings = check(text, read(text), ClaimSettings(**settings))
    assert all((finding.rule, finding.severity) == ("claims", "warning") for finding in findings)
    return [(finding.kind, finding.message) for finding in findings]


@pytest.mark.parametrize(
    ("headline", "says"),
    [
        ("2x faster", "claims 2x, but the best of its own figures is 1.2x"),
        ("Up to 50% faster", "the best of its own figures is 1.2x"),
        ("Geomean speedup 1.20x", "the geomean of its own figures is 1.06x"),
        ("No regressions", "claims no regression, but one of its own figures is 0.9x"),
        ("At least 1.1x faster", "one of its own figures is 0.9x"),
        ("1.20x faster at N=128", "the best of its own figures is 1.1x"),
        ("```kernelgate\nclaims: [{ratio: 1.5}]\n```", "claims 1.5x"),
    ],
)
def test_a_headline_that_its_table_contradicts(headline, says):
    ((kind, message),) = warnings(f"{headline}\n\n{TABLE}")
    assert kind == "contradicted"
    assert says in message


@pytest.mark.parametrize(
    "headline",
    [
        "10-20% faster",
        "Up to 1.2x faster.\n\nThe new binding is 10x faster than the wrapper.",
        *("Up to 1.2x faster", "~20% faster", "Geomean speedup 1.06x", "10% faster at N=128", "3x faster than cuBLAS"),
        *(
            "2x faster at N=4096",
            "2x faster on long rows",
            "2x faster on B200.\n\nOn H100:",
            "2x faster in fp8.\n\nIn bf16:",
        ),
    ],
)
def test_a_headline_that_its_table_bears_out_or_does_not_cover(headline):
    assert warnings(f"{headline}\n\n{TABLE}") == []


@pytest.mark.parametrize(
    "text",
    [
        f"2x faster than the scalar path.\n\n{TABLE}",
        f"The kernel is 2.2x faster.\n\nAlone, it gains 2.21x. End to end:\n\n{TABLE}",
        f"The speedup ranges from 1.1x at N=128 to 1.2x at N=64.\n\n{TABLE}",
        f"The remaining 6.5x is in the host code.\n\n{TABLE}",
        f"In place, the buffer is reused and a fifth of the memory is saved, with no speed penalty.\n\n{TABLE}",
        "No regressions.\n\nSpeedups:\n\n| N | a/b | a/c |\n|-|-|-|\n| 64 | 1.5x | 0.4x |\n| 128 | 1.4x | 0.3x |",
    ],
)
def test_a_headline_that_may_be_of_other_figures_gets_no_warning(text):
    assert warnings(text) == []


@pytest.mark.parametrize(
    "text",
    ["12.0 us -> 10.0 us (2.0x faster)", "| N | old | new | speedup |\n|-|-|-|-|\n| 8 | 12.0 us | 10.0 us | 2.0x |"],
)
def test_a_ratio_that_its_own_pair_does_not_give(text):
    ((_, message),) = warnings(text)
    assert "1.2x" in message


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("Reaches 1400 TFLOPS in bf16 on H100.", "1,400 TFLOP/s on H100, whose bf16 peak is 989 TFLOP/s"),
        ("Reaches 2.5 PFLOPS on an H100 SXM.", "peak in any precision is 1,979"),
        (
            "Measured on A100.\n\nThe copy goes from 1.5 to 3.1 TB/s.",
            "3,100 GB/s on A100, whose memory bandwidth is 2,000",
        ),
        ("On MI300X, fp16:\n\n| N | TFLOPS |\n|-|-|\n| 64 | 900 |\n| 128 | 1900 |", "1,900 TFLOP/s on MI300X"),
        ("900 TFLOPS in fp16 on H100 PCIe.", "756"),
    ],
)
def test_a_rate_above_the_peak(text, says):
    ((kind, message),) = warnings(text)
    assert kind == "above-peak"
    assert says in message


@pytest.mark.parametrize(
    "text",
    [
        "1400 TFLOPS in fp8 on H100.",
        "1400 TFLOPS on H100.",
        "1020 TFLOPS in bf16 on H100.",
        "1400 TFLOPS in bf16 on H100, with 2:4 sparsity.",
        "5000 TFLOPS in bf16 on 8xH100.",
        "5 TB/s on H100 with a warm L2.",
        "1400 TFLOPS in bf16 on H100 and B200.",
        "9999 TFLOPS on an R200.",
        "9999 TFLOPS.",
    ],
)
def test_a_rate_that_may_be_real(text):
    assert warnings(text) == []


def test_a_ratio_to_a_third_party_is_no_miscalculation():
    assert warnings("From 4.5 to 12.1 TFLOP/s (1.2x cuBLAS).") == []


def test_the_policy_adds_cards_and_sets_the_headroom():
    settings = load(ClaimSettings, "peaks: {R200: {tflops_16: 4000}}\nheadroom: 1.0", "policy")
    assert settings.peaks == {"R200": Peak(4000)}
    assert len(warnings("4100 TFLOPS in bf16 on R200. 1020 TFLOPS in bf16 on H100.", **vars(settings))) == 2


def test_the_manual_lists_the_built_in_peaks_and_a_block_that_reads():
    manual = (Path(__file__).parents[3] / "docs/claims.md").read_text(encoding="utf-8")
    for card, peak in PEAKS.items():
        cells = " |".join(f" {limit:,}" if limit else "" for limit in vars(peak).values())
        assert f"| {card} |{cells} |" in manual
    assert len(read(manual.split("````")[1].removeprefix("markdown"))) == 4
