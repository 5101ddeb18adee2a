import random

import pytest

from rules.claims.disclosure import discloses_slowdown, slowdown_line
from rules.claims.read import read

TABLE = "| N | before | after |\n|-|-|-|\n| 64 | 40 us | 10 us |\n| 256 | 20 us | 30 us |"


def discloses(text, ratio=1 / 1.5, row="softmax N=256"):
    return discloses_slowdown(text, read(text), lambda claim: claim.dims in ({}, {"N": 256}), ratio, row)


@pytest.mark.parametrize(
    "text",
    [
        "It is 50% slower.",
        "It is 45% slower.",
        "Softmax is 1.5x slower.",
        "Small batches are up to 2x slower.",
        "2x faster at N=64, but 50% slower at N=256.",
        "Long rows go from 20 us to 30 us.",
        TABLE,
        "Slowdown: 50%, for the wider accumulator",
        "**Slowdown:** 40-50% at N=256",
        "Slowdown: 20 us -> 30 us",
        "Slowdown: 20 \N{GREEK SMALL LETTER MU}s -> 30 \N{GREEK SMALL LETTER MU}s",
        "Slowdown: 50\N{NO-BREAK SPACE}%",
        "Slowdown: 50％",
        "Slowdown: from **20 us** to **30 us** at N=256",
        "Slowdown: 20 us -&gt; 30 us",
        "Slowdown: 0.6x on `softmax N=256` and `gelu`",
        "```kernelgate\nclaims: [{ratio: 0.65}]\n```",
        "Slowdown: 50%\n\n```kernelgate\nclaims: []\n```",
    ],
)
def test_what_discloses_half_as_much_time_again(text):
    assert discloses(text)


@pytest.mark.parametrize(
    "text",
    [
        # no figure
        "Use shared memory, since global loads are slower.",
        "Small batches are a little slower.",
        "The fix costs some throughput.",
        "Slowdown: none",
        "Slowdown: slight",
        "Slowdown: none, it is 2x faster",
        "Slowdown: some, for 60% less memory",
        # less than was measured, or elsewhere
        "It is 1% slower.",
        "It is 30% slower.",
        "Slowdown: 5%, for 3x less memory",
        "50% slower at N=64.",
        "Slowdown: 50% at N=64",
        "Slowdown: 50% at N=**64**",
        "Slowdown: none, it is **2x** faster",
        "Slowdown: 50% on `gelu`",
        # not about this change
        "Use shared memory, since global loads are 3x slower.",
        "Global loads are 3x slower.",
        "Stage the tile because it is 2x slower to load it twice.",
        "It is still 2x slower than cuBLAS.",
        "The old kernel was 2x slower.",
        "It uses 2x more memory.",
        "<!-- Slowdown: 50% -->",
    ],
)
def test_what_does_not(text):
    assert not discloses(text)


def test_the_offered_line_discloses_its_row_alone_and_claims_nothing():
    chance = random.Random(1)
    for _ in range(100):
        row = "".join(chance.choices(["gemm", "<128,64>", " ", "M=8", "`", "50%", "\n", "2x", "(", "_"], k=5)) + "a"
        ratio = chance.uniform(0.05, 0.97)
        text = f"Fix the tail\n\n{slowdown_line(row, ratio)}"
        assert (discloses(text, ratio, row), discloses(text, ratio, "other"), read(text)) == (True, False, ())
        assert not discloses(text, ratio / 1.5, row)


def test_a_row_is_named_to_the_letter_whatever_markup_it_resembles():
    row = "gemm<b> **k** &amp; \N{GREEK SMALL LETTER MU}"
    assert discloses(slowdown_line(row, 0.8), 0.8, row)
