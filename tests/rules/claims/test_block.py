from dataclasses import replace

import pytest

from rules.claims.block import write
from rules.claims.claim import Knob
from rules.claims.read import read
from rules.errors import InputError


def fenced(content):
    return f"```kernelgate\n{content}\n```"


def test_a_block_replaces_the_prose():
    block = fenced("claims:\n- {ratio: 1.3, hardware: [H100], over: geomean}\n- {kind: accuracy, atol: 1e-3}")
    claims = read(f"9x faster\n\n{block}".replace("\n", "\r\n"))
    assert [(c.kind, c.ratio, c.hardware, c.over, c.asserts) for c in claims] == [
        ("speed", 1.3, ("H100",), "geomean", None),
        ("accuracy", None, (), "unstated", "tolerance"),
    ]


def test_an_empty_list_claims_nothing():
    assert read(f"9x faster\n\n{fenced('claims: []')}") == ()


@pytest.mark.parametrize("hidden", ["<!--\n{}\n-->", "````markdown\n{}\n````"])
def test_a_block_that_is_hidden_or_only_shown_replaces_nothing(hidden):
    assert [claim.ratio for claim in read("9x faster\n\n" + hidden.format(fenced("claims: []")))] == [9]


def test_a_knob_needs_no_against_and_takes_plain_numbers():
    (claim,) = read(fenced("claims: [{ratio: 2, knob: {name: WIDE, before: 0, after: 1}}]"))
    assert (claim.against, claim.knob) == ("knob", Knob("WIDE", "0", "1"))


def test_the_offered_block_gives_the_same_claims_and_ids():
    claims = read(
        "Up to 2x faster than cuBLAS at M=8 in bf16 on H100: yes. WIDE_LD=1 is 5% faster than WIDE_LD=0 at 64x64.\n\n"
        "Bit-identical. Passes at atol=1e-5. The new test fails without the fix."
    )
    assert len(claims) == 5
    assert read(fenced(write(claims))) == claims
    assert read(fenced(write([replace(claims[0], shape="1e5")])))[0].shape == "1e5"
    assert read(fenced(write([replace(claims[0], ratio=1.5)])))[0].id != claims[0].id


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("claims:\n- ration: 2", "line 2: unknown key `claims.0.ration`; did you mean `ratio`?"),
        ("claims: [{ratio: 0}]", "greater than"),
        ("claims: [{ratio: .nan}]", "ratio"),
        ("claims: [{ratio: .inf}]", "less than"),
        ("claims: [{ratio: fast}]", "valid number"),
        ("claims: [{asserts: identical}]", "needs `kind: accuracy`"),
        ("claims: [{kind: fix, ratio: 2}]", "needs `kind: speed`"),
        ("claims: [", "the YAML"),
        ("", "lacks `claims`"),
    ],
)
def test_a_bad_block_names_its_fault(content, cause):
    with pytest.raises(InputError) as error:
        read(fenced(content))
    assert cause in str(error.value)


def test_a_written_block_has_no_anchors_and_keeps_every_kind():
    claims = read(
        "On H100:\n\n| N | old (us) | new (us) |\n|-|-|-|\n| 8 | 3 | 2 |\n| 9 | 4 | 2 |\n\nIt needs half the memory."
    )
    claims += read("Reduce launch overhead")
    written = write(claims)
    assert [claim.kind for claim in claims] == ["speed", "speed", "memory", "intent"]
    assert "&id" not in written
    assert read(f"```kernelgate\n{written}```") == claims
