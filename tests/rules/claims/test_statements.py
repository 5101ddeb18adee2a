"""Accuracy and fixes."""

import pytest

from rules.claims.read import read


def asserted(text):
    return [(claim.kind, claim.asserts) for claim in read(text)]


@pytest.mark.parametrize(
    ("text", "asserts"),
    [
        ("Outputs are bit-identical.", "identical"),
        ("Bitwise identical to main.", "identical"),
        ("Byte-identical to the unfused form.", "identical"),
        ("There is bitwise output parity with the eager call.", "identical"),
        ("All pass (rel ~3e-3).", "correct"),
        ("logits_diff 1.5e-5 on each row.", "correct"),
        ("Each sweep gives all_close=True.", "correct"),
        ("The result is bit-exact.", "identical"),
        ("Greedy decoding is token-identical over 64 tokens.", "identical"),
        ("The logits are byte-identical.", "identical"),
        ("Matches the oracle token-for-token.", "identical"),
        ("Verified byte-for-\nbyte against main.", "identical"),
        ("The loop's code is byte-identical, so the numerics are exact.", "identical"),
        ("12/12 cases pass.", "correct"),
        ("Perplexity is unchanged.", "correct"),
        ("It produces identical results.", "identical"),
        ("Matches the reference with atol=1e-3.", "tolerance"),
        ("Max abs error < 2e-3.", "tolerance"),
        ("The max abs diff was 0.0004.", "correct"),
        ("Accuracy: 24/24 pass.", "correct"),
        ("16/16 cases match the reference.", "correct"),
        ("Outputs match PyTorch.", "correct"),
        ("Every path matches the fp32 reference.", "correct"),
        ("The scales and indices stay byte-identical.", "identical"),
        ("Checked on all sizes (err=0).", "correct"),
        ("cos=0.9999 on every shape.", "correct"),
        ("SQNR is 41 dB.", "correct"),
        ("GSM8K stays at 0.951.", "correct"),
        ("The sum is within 2 ULPs of float64.", "correct"),
        ("There were 0 mismatches.", "correct"),
        ("| Task | Score |\n|-|-|\n| gsm8k | 0.95 |", "correct"),
        ("torch.allclose: True", "correct"),
        ("| input | max_abs |\n|-|-|\n| normal | 0.002 |", "correct"),
    ],
)
def test_accuracy(text, asserts):
    assert asserted(text) == [("accuracy", asserts)]


@pytest.mark.parametrize(
    ("text", "rtol", "atol"),
    [
        ("Passes with rtol=1e-2, atol=0.001.", 1e-2, 1e-3),
        ("Compared with the reference (atol=rtol=2e-2): all correct.", 2e-2, 2e-2),
        ("Agrees with eager within 1e-5.", None, 1e-5),
        ("Max relative error below 1e-4.", 1e-4, None),
    ],
)
def test_tolerances(text, rtol, atol):
    (claim,) = read(text)
    assert (claim.rtol, claim.atol) == (rtol, atol)


@pytest.mark.parametrize(
    ("text", "against"),
    [
        ("Bit-identical to the previous kernel.", "parent"),
        ("Bit-identical to cuBLAS.", "other"),
        ("Results are bit-identical from run to run.", "other"),
        ("Eager and compiled outputs are bit-identical.", "other"),
        ("WIDE_LOADS=1 is bit-identical to WIDE_LOADS=0.", "knob"),
        ("2x faster than cuBLAS, and bit-identical.", "parent"),
    ],
)
def test_what_the_outputs_are_identical_to(text, against):
    assert read(text)[-1].against == against


@pytest.mark.parametrize(
    ("text", "asserts"),
    [
        ("Adds a test that fails without the change.", "test"),
        ("Fixed, with a test that fails without the change.", "test"),
        ("The new test fails on main and passes here.", "test"),
        ("There is a new test. It fails before this change.", "test"),
        ("Without this patch, test_tail fails.", "test"),
        ("test_tail failed before and passes now.", "test"),
        ("This did not compile before.", "build"),
        ("With N=72 the kernel fails to compile on main.", "build"),
        ("Fix a compile error for odd tiles.", "build"),
        ('Odd tiles\n\n```\ntile.h(40): error: static assertion failed with "even"\n```\nThis PR fixes it.', "build"),
    ],
)
def test_fix(text, asserts):
    assert asserted(text) == [("fix", asserts)]


def test_a_fix_that_the_title_repeats_is_one_claim():
    assert asserted("Fix a build error for odd tiles\n\nThey did not compile before.") == [("fix", "build")]


@pytest.mark.parametrize(
    "text",
    [
        "The outputs are not bit-identical.",
        "It is no longer bit-exact, since the sum is reordered.",
        "The generated PTX is byte-identical.",
        "The outputs should be bit-identical.",
        "Loosen atol=1e-2 so that the test passes.",
        "The old kernel failed with a max abs error of 0.5.",
        "Accuracy: 20/24 pass.",
        "All 120 tests pass.",
        "test_tail also fails on main.",
        "One unrelated test fails on main.",
        "Fix failing tests on main.",
        "Fix the docs build failure.",
        "Fix a typo.",
        "Max absolute difference among violations: 0.05",
        "The test results are identical.",
        "Dispatch for small sizes is bit-identical.",
        "Adds a test to verify that ops.scan gives bit-identical results.",
        "Change the rounding to match the fp32 reference.",
        "Verify that padded rows give bit-identical results.",
        "The two paths have to match bit for bit.",
        "It is off until checked token-for-token.",
        "Previously it failed in the case of an empty row.",
        "GSM8K collapsed to 0.05 with the old kernel.",
    ],
)
def test_neither(text):
    assert read(text) == ()
