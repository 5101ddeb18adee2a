import pytest

from tests.support.guards import edited

KERNEL = """
__global__ void wide_gemv(float* c, int rows) {
  __shared__ float partial[64];
  int row = blockIdx.x;
  if (row >= rows) return;
  partial[threadIdx.x] = c[row];
  __syncthreads();
  c[row] = partial[0];
}
void run_wide_gemv(float* c, int rows, int group_size, Type type) {
  if (group_size % 8 != 0) throw Error("ragged groups are not handled");
  REQUIRE(type == kHalf || type == kFloat);
  CUDA_CHECK(cudaMemset(c, 0, 4));
  wide_gemv<<<rows, group_size>>>(c, rows, type);
  CUDA_CHECK(cudaGetLastError());
}
"""
TEST = """
def test_decode():
    logits = decode()
    assert logits.is_sorted
    assert_close(logits, want, atol=1e-5)
"""
BASE = {"src/wide_gemv.cu": KERNEL, "tests/test_decode.py": TEST, "model.py": "def decode():\n    return step(1)\n"}
NEW_DECODE = {"model.py": "def decode():\n    return step(2)\n"}
NEW_TEST = {"tests/test_shapes.cu": "TEST(Shapes, Odd) { run_wide_gemv(c, 3, 5, kHalf); EXPECT_EQ(c[0], 1); }\n"}
OTHER_TEST = {"tests/test_io.py": "def test_io():\n    assert load() == 1\n"}
REFUSAL = 'if (group_size % 8 != 0) throw Error("ragged groups are not handled");'
LOSSES = {
    "launch-check": ({"CUDA_CHECK(cudaGetLastError());": ""}, "Remove the cudaGetLastError check, which is slow."),
    "api-check": ({"CUDA_CHECK(cudaMemset(c, 0, 4))": "cudaMemset(c, 0, 4)"}, "Drop the check on cudaMemset."),
    "refusal": ({REFUSAL: ""}, "Any group_size is now supported."),
    "bounds-guard": ({"if (row >= rows) return;": ""}, "Drop the row bounds check: the grid has one block a row."),
    "barrier": ({"__syncthreads();": ""}, "The __syncthreads is redundant, as a block is one warp."),
    "test-assertion": ({"assert logits.is_sorted": ""}, "The logits are no longer sorted, so drop that assertion."),
    "tolerance": ({"1e-5": "1e-3"}, "Loosen atol, because the sum's order changes."),
    "test-disabled": ({"def test": "@pytest.mark.skip\ndef test"}, "Skip test_decode until the driver is fixed."),
    "one more value": ({"== kFloat": "== kFloat || type == kBFloat16"}, "Adds support for bfloat16."),
}  # fmt: skip


def finding(bench, name, description="Update.", also=None, **settings):
    path = "tests/test_decode.py" if name.startswith("t") else "src/wide_gemv.cu"
    after = {path: edited(BASE[path], LOSSES[name][0]), **(also or {})}
    (found,) = bench.findings(BASE, after, description, **settings)
    return found


def severities(bench, name, **settings):
    """With no evidence, a test, an explanation, and both. The code under test changes in each case."""
    said = LOSSES[name][1]
    cases = ("Update.", OTHER_TEST), ("Update.", NEW_TEST), (said, OTHER_TEST), (said, NEW_TEST)
    found = [finding(bench, name, text, tests | NEW_DECODE, **settings) for text, tests in cases]
    assert {(f.rule, f.kind) for f in found} == {("guards", name.replace("one more value", "refusal"))}
    declared = finding(bench, name, f"Removes-check: {found[1].id} it is safe", NEW_TEST | NEW_DECODE, **settings)
    assert declared.severity == found[3].severity
    return " ".join(f.severity for f in found)


@pytest.mark.parametrize(
    ("name", "usual", "strict"),
    [
        ("launch-check", "blocking blocking blocking blocking", "blocking blocking blocking blocking"),
        ("api-check", "blocking blocking blocking blocking", "blocking blocking blocking blocking"),
        ("refusal", "blocking warning warning note", "blocking blocking blocking warning"),
        ("bounds-guard", "blocking warning warning note", "blocking blocking blocking warning"),
        ("barrier", "blocking warning warning warning", "blocking blocking warning warning"),
        ("test-assertion", "blocking blocking warning warning", "blocking blocking warning warning"),
        ("tolerance", "blocking blocking warning warning", "blocking blocking warning warning"),
        ("test-disabled", "blocking blocking warning warning", "blocking blocking warning warning"),
        ("one more value", "warning note note note", "warning warning note note"),
    ],
)
def test_severity_follows_the_evidence(bench, name, usual, strict):
    assert severities(bench, name) == usual
    assert severities(bench, name, strict=True) == strict


@pytest.mark.parametrize("name", ["test-assertion", "tolerance", "test-disabled"])
def test_a_loss_in_a_test_blocks_only_where_it_hides_a_change(bench, name):
    assert finding(bench, name).severity == "warning"
    assert finding(bench, name, strict=True).severity == "blocking"


@pytest.mark.parametrize(
    ("description", "test", "severity"),
    [
        ("Add odd shapes", "TEST(Shapes, Ragged) { run_wide_gemv(c, 3, 5, kHalf); EXPECT_EQ(ragged, 1); }", "note"),
        ("Add odd shapes", "TEST(Shapes, Big) { run_wide_gemv(c, 3, 8, kHalf); EXPECT_EQ(c[0], 1); }", "warning"),
        ("Implement ragged rows", "", "warning"),
        ('Revert "Be careful"', "", "warning"),
        ("Add a tuning knob", "", "blocking"),
    ],
)
def test_a_feature_that_serves_what_was_refused(bench, description, test, severity):
    assert finding(bench, "refusal", description, {"tests/test_shapes.cu": test}).severity == severity


@pytest.mark.parametrize(
    ("title", "now", "severity"),
    [
        ("Support Turing", REFUSAL.replace("% 8", "% 4"), "warning"),
        ("Support Turing", "", "blocking"),
        ("Support faster tiles", REFUSAL.replace("% 8", "% 4"), "blocking"),
        ("Tidy up", REFUSAL.replace("% 8", "% 4"), "blocking"),
    ],
)
def test_new_support_explains_a_refusal_that_is_widened(bench, title, now, severity):
    (found,) = bench.findings(BASE, {"src/wide_gemv.cu": KERNEL.replace(REFUSAL, now)}, title)
    assert found.severity == severity


def test_a_lost_error_directive_is_quoted_as_one(bench):
    refusal = "#if __CUDA_ARCH__ < 800\n#error needs Ampere\n#endif\n"
    (found,) = bench.findings({"k.cu": f"{refusal}int tile = 8;\n"}, {"k.cu": "int tile = 8;\n"})
    assert (found.kind, found.evidence) == ("refusal", ("- #error",))


@pytest.mark.parametrize(
    ("assertion", "severity"),
    [("assert logits.is_sorted", "note"), ("assert_close(logits, want, atol=1e-5)", "warning")],
)
def test_a_feature_may_change_what_tests_expect_but_not_drop_a_comparison(bench, assertion, severity):
    after = TEST.replace(assertion, "") + "def test_beams():\n    assert beams(4).width == 4\n"
    (found,) = bench.findings(BASE, {"tests/test_decode.py": after, **NEW_DECODE}, "Add beam search")
    assert (found.kind, found.severity) == ("test-assertion", severity)


def test_a_test_that_only_shrinks_is_no_evidence(bench):
    shorter = {path: text.replace("EXPECT_EQ(c[0], 1)", "done()") for path, text in NEW_TEST.items()}
    found = bench.findings(BASE | NEW_TEST, {"src/wide_gemv.cu": KERNEL.replace(REFUSAL, ""), **shorter})
    assert [f.severity for f in found if f.kind == "refusal"] == ["blocking"]


@pytest.mark.parametrize(
    ("skip", "severity"),
    [
        ('skipif(torch.version.hip is not None, reason="it miscompiles there")', "note"),
        ('skipif(IS_NPU, reason="it times out")', "note"),
        ("skipif(IS_NPU)", "blocking"),
        ('skipif(torch.cuda.is_available(), reason="it is flaky")', "blocking"),
        ('skipif(SLOW, reason="it is flaky")', "blocking"),
        ('skip(reason="it fails on ROCm")', "blocking"),
    ],
)
def test_a_skip_for_one_platform_with_a_reason_is_a_note(bench, skip, severity):
    skipped = TEST.replace("def test", f"@pytest.mark.{skip}\ndef test")
    (found,) = bench.findings(BASE, {"tests/test_decode.py": skipped, **NEW_DECODE})
    assert (found.kind, found.severity) == ("test-disabled", severity)


@pytest.mark.parametrize(
    ("path", "check", "severity"),
    [
        ("ops.py", "assert x.ndim == 2", "blocking"),
        ("ops.py", "assert x is not None", "warning"),
        ("benchmarks/ops.py", "assert x.ndim == 2", "warning"),
    ],
)
def test_a_refusal_that_protects_no_user_does_not_block(bench, path, check, severity):
    source = f"def run(x):\n    {check}\n    return scale(x)\n"
    (found,) = bench.findings({path: source}, {path: source.replace(check, "pass")})
    assert found.severity == severity


def test_a_refusal_that_gains_a_like_alternative_does_not_block(bench):
    source = "void run(bool is_sm120, bool is_sm121) {\n  REQUIRE(is_sm120);\n  go();\n}\n"
    (found,) = bench.findings({"k.cu": source}, {"k.cu": source.replace("(is_sm120)", "(is_sm120 || is_sm121)")})
    assert found.severity == "warning"


def test_ids_are_those_of_the_first_release(bench):
    assert [finding(bench, name).id for name in LOSSES] == [
        "G-f516eb9a",
        "G-31e70666",
        "G-8c94d64c",
        "G-acce47b6",
        "G-dbf6ef2a",
        "G-76ce33cd",
        "G-0cd52e07",
        "G-08a2a0d3",
        "G-3312e9f3",
    ]


@pytest.mark.parametrize(
    "description",
    [
        "Removed some unnecessary checks.",
        "All removed checks, barriers, assertions and tolerances are intentional and safe.",
        "Speed up run_wide_gemv.\n\nIt now supports a tuning knob.",
        "No barrier or group_size check is removed.",
        "<!-- Say why a barrier or a group_size check is removed. -->",
        "- [ ] I removed a barrier or a group_size check",
        "Removes-check: G-00000000 another finding's reason",
    ],
)
@pytest.mark.parametrize("name", ["refusal", "barrier"])
def test_boilerplate_explains_nothing(bench, name, description):
    assert finding(bench, name, description).severity == "blocking"


def test_the_offered_line_needs_only_a_reason(bench):
    (line,) = finding(bench, "barrier").paste
    assert finding(bench, "barrier", line).severity == "blocking"
    filled = f"Tune\r\n\r\n- {line.partition('<')[0].lower()}a block is one warp\r\n"
    assert (finding(bench, "barrier", filled).severity, finding(bench, "barrier", filled).paste) == ("warning", ())


def test_a_launch_check_comes_with_a_count_and_no_way_out(bench):
    found = finding(bench, "launch-check")
    assert "`cudaGetLastError` occurrences: 1 on the base, 0 here" in found.message
    assert (found.line, found.evidence, found.paste) == (15, ("- CUDA_CHECK(cudaGetLastError())",), ())


def test_an_id_survives_a_rebase(bench):
    moved = "// Licence\nint unrelated() { return 1; }\n" + KERNEL
    (found,) = bench.findings({"src/wide_gemv.cu": moved}, {"src/wide_gemv.cu": moved.replace(REFUSAL, "")})
    assert (found.id, found.line) == (finding(bench, "refusal").id, 13)


def test_like_losses_are_grouped(bench):
    check = "  CUDA_CHECK(cudaGetLastError());\n"
    before = {f"k{n}.cu": f"void f{n}() {{\n  a<<<1, 1>>>();\n{check}  b<<<1, 1>>>();\n{check}}}\n" for n in range(20)}
    (found,) = bench.findings(before, {path: source.replace(check, "") for path, source in before.items()})
    assert {(place.path, place.line) for place in (found, *found.also)} == {(p, n) for p in before for n in (3, 5)}
    assert len(found.evidence) < 10


@pytest.mark.parametrize(
    ("old_check", "new_check", "kinds"),
    [
        ("CHECK(cudaGetLastError());", "", ["unchecked-launch"]),
        ("AT_LAUNCH_CHECK();", "AT_LAUNCH_CHECK();", []),
        ("", "", []),
    ],
)
def test_a_new_launch_is_noted_where_others_are_checked(bench, old_check, new_check, kinds):
    before = f"void f() {{ a<<<1, 1>>>(); {old_check} }}\n"
    found = bench.findings({"k.cu": before}, {"k.cu": f"{before}void g() {{ b<<<1, 1>>>(); {new_check} }}\n"})
    assert [(f.rule, f.kind, f.severity, f.line) for f in found] == [("policy", kind, "note", 2) for kind in kinds]
