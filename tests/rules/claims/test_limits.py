"""Descriptions that are huge, hostile or random."""

import math
import random
from contextlib import suppress

import pytest

from benchmarks.descriptions import descriptions, review
from rules.claims.block import write
from rules.claims.check import check
from rules.claims.read import MOST_CLAIMS, read
from rules.claims.settings import ClaimSettings
from rules.errors import InputError
from rules.finding import NOT_ANALYSED

PIECES = [
    *(
        "0",
        "0.0",
        "1",
        "2.5",
        "100",
        "1e99",
        "1e-99",
        "1,000",
        "9" * 30,
        "٣",
        "²",
        "4096^3",
        "8x8",
        "1k",
        "-",
        "+",
        "~",
    ),
    *("x", "×", "%", " us", " ms", " s", " TFLOPS", " GB/s", " -> ", " vs ", " to ", "from ", " ± ", "(was ", "(", ")"),
    *(" faster", " slower", " less time", " than ", "speedup ", "latency ", "geomean ", "up to ", "of ", "wins ", "/"),
    *(
        "old",
        "new",
        "before:",
        "after:",
        "cuBLAS",
        " on H100",
        "bf16",
        "M=",
        "A_B=",
        "bit-identical",
        "atol=",
        "İ",
        "ſ",
    ),
    *(
        "\n",
        "\n\n",
        "\r\n",
        "|",
        "|",
        "\n|-|-|-|\n",
        "  ",
        "\t",
        "```\n",
        "<td>",
        "<tr>",
        "<table>",
        "<!--",
        "-->",
        "# ",
    ),
    *(", ", ". ", "; ", " ", " ", "&#0;", "\0", "\u2028", "\x85", '"', "*", "no regression", "test fails on main"),
]


def survives(text):
    claims = read(text)
    assert len({claim.id for claim in claims}) == len(claims)
    assert all(claim.ratio is None or 0 < claim.ratio < math.inf for claim in claims)
    review(text)
    return claims


@pytest.mark.parametrize("seed", range(4))
def test_random_descriptions_are_read_and_their_blocks_read_back(seed):
    chance = random.Random(seed)
    for _ in range(150):
        if claims := survives("".join(chance.choices(PIECES, k=chance.randint(3, 60)))):
            assert read(f"````kernelgate\n{write(claims)}````") == claims


@pytest.mark.parametrize(("name", "text"), list(descriptions(length=1500)), ids=lambda value: value[:20])
def test_hostile_descriptions_are_read_or_refused(name, text):
    with suppress(InputError):
        survives(text)
    assert (review(text) is None) == (name in ("blocks", "nested block"))


def test_a_description_past_the_limit_is_refused():
    with pytest.raises(InputError, match="65,536"):
        read("a" * 70_000)
    assert read("a\r\n" * 30_000) == ()


def test_claims_past_the_limit_are_not_passed_in_silence():
    text = "| N | speedup |\n|-|-|\n" + "".join(f"| {n} | 1.2x |\n" for n in range(MOST_CLAIMS + 1))
    claims = read(text)
    assert (len(claims), [finding.kind for finding in check(text, claims, ClaimSettings())]) == (
        MOST_CLAIMS,
        [NOT_ANALYSED],
    )
