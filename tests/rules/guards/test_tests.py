from tests.support.guards import table

PYTEST = """
ATOL = 1e-5
BOUNDS = {"half": 1e-3, "float": 1e-6}

def compare(got, want, tol=1e-4):
    assert (got - want).abs().max() < tol

@pytest.mark.parametrize("rows, rtol", [
    (8, 1e-3),
    (64, 2e-3),
])
def test_softmax(rows, rtol):
    x = make(rows)
    out, stats = softmax(x)
    assert out.shape == (rows, 16)
    assert stats.count == 3
    torch.testing.assert_close(out, reference(x), rtol=rtol, atol=ATOL)
    assert np.allclose(out.sum(1), 1, atol=BOUNDS["half"])
    assert stats.mean == pytest.approx(0.5, rel=1e-3)
    assert torch.equal(out, softmax(x)[0])
    compare(out, slow(x))
    with pytest.raises(ValueError):
        softmax(x[0])
"""
CLOSE, SHAPE = "torch.testing.assert_close(out, reference(x), rtol=rtol, atol=ATOL)", "assert out.shape == (rows, 16)"
WHOLE = PYTEST[PYTEST.index("\n@pytest") :]
DEF, FIRST, OFF = "def test_softmax", "    x = make", "test-disabled: def test_softmax"


@table({
    "assertion": ({SHAPE: ""}, "test-assertion: out.shape"),
    "comparison": ({CLOSE: ""}, "test-assertion: assert_close"),
    "comparison printed": ({CLOSE: "print((out - reference(x)).abs().max())"}, "test-assertion: assert_close"),
    "result dropped": ({"assert np.allclose": "np.allclose"}, "test-assertion: np.allclose"),
    "comparison becomes a smoke test": ({CLOSE: "assert out is not None"}, "test-assertion: assert_close"),
    "compared with itself": ({"out, reference(x)": "out, out"}, "test-assertion: assert_close"),
    "equality becomes a bound": ({"count == 3": "count >= 3"}, "test-assertion: stats.count"),
    "assertion under a condition": ({CLOSE: f"if rows < 64:\n        {CLOSE}"}, "test-assertion: assert_close"),
    "helper no longer called": ({"    compare(out, slow(x))": ""}, "test-assertion: compare(out"),
    "error no longer expected": ({"with pytest.raises(ValueError):\n        ": ""}, "test-assertion: pytest.raises"),
    "literal": ({"rtol=rtol": "rtol=0.1"}, "tolerance: assert_close"),
    "scaled": ({"atol=ATOL": "atol=10 * ATOL"}, "tolerance: assert_close"),
    "variable": ({"ATOL = 1e-5": "ATOL = 1e-2"}, "tolerance: ATOL ="),
    "table": ({'"half": 1e-3': '"half": 5e-2'}, "tolerance: BOUNDS ="),
    "other row of a table": ({'BOUNDS["half"])': "0.5)"}, "tolerance: np.allclose"),
    "parameter row": ({"(64, 2e-3)": "(64, 2e-2)"}, "tolerance: (64,"),
    "helper's default": ({"tol=1e-4": "tol=1e-1"}, "tolerance: def compare"),
    "default overridden": ({"slow(x))": "slow(x), tol=0.1)"}, "tolerance: compare(out"),
    "approx": ({"rel=1e-3": "rel=1e-1"}, "tolerance: approx"),
    "exact becomes close": ({"equal(out, softmax(x)[0])": "allclose(out, softmax(x)[0], atol=1e-2)"}, "tolerance"),
    "loosened for some cases": ({FIRST: f"    if rows > 8:\n        rtol = 0.5\n{FIRST}"}, "tolerance"),
    "skip": ({DEF: f'@pytest.mark.skip(reason="flaky")\n{DEF}'}, OFF),
    "skipif": ({DEF: f'@pytest.mark.skipif(is_hip(), reason="flaky")\n{DEF}'}, OFF),
    "xfail": ({DEF: f"@pytest.mark.xfail\n{DEF}"}, OFF),
    "skip call": ({FIRST: f'    if rows > 8:\n        pytest.skip("slow")\n{FIRST}'}, OFF),
    "early return": ({FIRST: f"    return\n{FIRST}"}, OFF),
    "module mark": ({"ATOL = ": "pytestmark = pytest.mark.skip\nATOL = "}, OFF),
    "module skip": ({"ATOL = ": 'pytest.skip("later", allow_module_level=True)\nATOL = '}, OFF),
    "row skipped": ({"(64, 2e-3)": "pytest.param(64, 2e-3, marks=pytest.mark.xfail)"}, OFF),
    "no longer collected": ({DEF: "def _test_softmax"}, OFF),
    "commented out": ({WHOLE: WHOLE.replace("\n", "\n# ")}, OFF),
    "expected values": ({"count == 3": "count == 4", "(rows, 16)": "(rows, 32)", "approx(0.5": "approx(0.25"},),
    "tighter": ({"ATOL = 1e-5": "ATOL = 1e-6", "(64, 2e-3)": "(64, 1e-3)"},),
    "same number": ({"ATOL = 1e-5": "ATOL = 0.00001", "rel=1e-3": "rel=REL", "BOUNDS = ": "REL = .001\nBOUNDS = "},),
    "new loose row": ({"(64, 2e-3),": "(64, 2e-3),\n(4096, 1e-1),", '"float"': '"fp8": 0.2, "float"'},),
    "skip on a new test": ({"def compare": "@pytest.mark.skip\ndef test_new():\n    assert go()\n\ndef compare"},),
    "skip on a new row": ({"(64, 2e-3),": "(64, 2e-3), pytest.param(9, 1e-3, marks=pytest.mark.skip),"},),
    "skip of a new value": ({"(64, 2e-3),": "(64, 2e-3), (99, 1e-3),",
                             FIRST: f"    if rows == 99 and is_hip():\n        pytest.skip()\n{FIRST}"},),
    "skip of a new parameter": ({f"{DEF}(": f'@pytest.mark.parametrize("fused", [0, 1])\n{DEF}(fused, ',
                                 FIRST: f"    if fused and rows > 8:\n        pytest.skip()\n{FIRST}"},),
    "another comparison": ({CLOSE: "assert torch.allclose(out, reference(x), rtol=rtol, atol=ATOL)"},),
    "renamed": ({DEF: "def test_softmax_rows"},),
    "moved to a helper": ({SHAPE: "has_shape(out, rows)",
                           "def compare": "def has_shape(t, n):\n    assert t.shape == (n, 16)\n\ndef compare"},),
    "deleted with its call": ({"    with pytest.raises(ValueError):\n        softmax(x[0])\n": ""},),
    "test deleted": ({WHOLE: ""}, "test-deleted: test_softmax"),
})  # fmt: skip
def test_pytest(bench, edits, expected):
    bench.expect("tests/test_softmax.py", PYTEST, edits, expected)


def test_an_assertion_of_another_moment_does_not_stand_in(bench):
    source = "def test_pool():\n    assert pool.size == 1\n    pool.reuse()\n    assert pool.size == 1  # still\n"
    bench.expect("tests/test_pool.py", source, {"assert pool.size == 1  # still": ""}, ["test-assertion: still"])


UNITTEST = """
class GemmTest(unittest.TestCase):
    @unittest.skipIf(not HAS_GPU, "needs a card")
    def test_gemm(self):
        out, code = gemm(a, b)
        self.assertEqual(out.shape, (4, 4))
        self.assertAlmostEqual(out.sum(), 16.0, places=5)
        for row in out:
            self.assertTrue(row.is_finite)
            self.assertIn("dot", code)
"""
OFF_TOO = "test-disabled: def test_gemm"


@table({
    "assertion": ({"self.assertEqual(out.shape, (4, 4))": ""}, "test-assertion: assertEqual"),
    "assertion in a loop": ({"self.assertTrue(row.is_finite)": ""}, "test-assertion: assertTrue"),
    "fewer places": ({"places=5": "places=2"}, "tolerance: places"),
    "skip": ({"    def test": '    @unittest.skip("later")\n    def test'}, OFF_TOO),
    "expected failure": ({"    def test": "    @unittest.expectedFailure\n    def test"}, OFF_TOO),
    "skip widened": ({"not HAS_GPU": "not HAS_GPU or IS_ROCM"}, OFF_TOO),
    "class skipped": ({"class": '@unittest.skip("later")\nclass'}, OFF_TOO),
    "skipTest": ({"        out, code": '        self.skipTest("later")\n        out, code'}, OFF_TOO),
    "skip in setUp": ({"    @unit": '    def setUp(self):\n        self.skipTest("later")\n    @unit'}, OFF_TOO),
    "skip reworded": ({"needs a card": "no GPU"},),
    "skip respelled": ({"skipIf(not ": "skipUnless("},),
    "plain assert": ({"self.assertEqual(out.shape, (4, 4))": "assert out.shape == (4, 4)"},),
    "expected text": ({'"dot"': '"mma"'},),
    "more places": ({"places=5": "places=7"},),
})  # fmt: skip
def test_unittest(bench, edits, expected):
    bench.expect("test/gemm_test.py", UNITTEST, edits, expected)


CPP = """
constexpr float kTolerance = 1e-4f;
TEST(Gemm, Square) {
  auto out = gemm(a, b);
  ASSERT_EQ(out.size(), 16);
  EXPECT_NEAR(out[0], 1.0f, kTolerance);
  EXPECT_FLOAT_EQ(out[1], 2.0f);
  EXPECT_THROW(gemm(a, empty), std::invalid_argument);
}
TEST_CASE("doctest: sums") {
  const auto total = sum(values);
  CHECK(total.count == 3);
  CHECK(total.value == doctest::Approx(6.0).epsilon(1e-6));
}
TEST_CASE("catch: means", "[mean]") {
  auto mean = average(values);
  SECTION("close") {
    REQUIRE_THAT(mean, WithinAbs(2.0, 1e-5));
    REQUIRE_FALSE(std::isnan(mean));
  }
}
"""


@table({
    "gtest assertion": ({"ASSERT_EQ(out.size(), 16);": ""}, "test-assertion: ASSERT_EQ"),
    "gtest assertion weakened": ({"ASSERT_EQ": "ASSERT_GE"}, "test-assertion: ASSERT_EQ"),
    "gtest throw": ({"EXPECT_THROW(gemm(a, empty), std::invalid_argument);": ""}, "test-assertion: EXPECT_THROW"),
    "gtest tolerance": ({"1.0f, kTolerance": "1.0f, 0.1f"}, "tolerance: EXPECT_NEAR"),
    "gtest constant": ({"1e-4f": "1e-2f"}, "tolerance: kTolerance ="),
    "gtest exact becomes near": ({"FLOAT_EQ(out[1], 2.0f)": "NEAR(out[1], 2.0f, 0.1)"}, "tolerance: FLOAT_EQ"),
    "gtest disabled": ({"Square": "DISABLED_Square"}, "test-disabled: TEST(Gemm"),
    "gtest skip": ({"  auto out": '  GTEST_SKIP() << "flaky";\n  auto out'}, "test-disabled: TEST(Gemm"),
    "gtest if 0": ({"TEST(Gemm": "#if 0\nTEST(Gemm", 'TEST_CASE("doc': '#endif\nTEST_CASE("doc'}, "test-disabled"),
    "gtest under a flag": ({"TEST(Gemm": "#ifdef SLOW\nTEST(Gemm", 'TEST_CASE("doc': '#endif\nTEST_CASE("doc'},
                           "test-disabled"),
    "doctest assertion": ({"CHECK(total.count == 3);": ""}, "test-assertion: total.count"),
    "doctest warning": ({"CHECK(total.count": "WARN(total.count"}, "test-assertion: total.count"),
    "doctest epsilon": ({"1e-6": "1e-2"}, "tolerance: epsilon"),
    "doctest skip": ({'sums")': 'sums" * doctest::skip())'}, "test-disabled: sums"),
    "doctest may fail": ({'sums")': 'sums" * doctest::may_fail())'}, "test-disabled: sums"),
    "Catch2 assertion": ({"REQUIRE_FALSE(std::isnan(mean));": ""}, "test-assertion: REQUIRE_FALSE"),
    "Catch2 no fail": ({"REQUIRE_FALSE(std": "CHECK_NOFAIL(!std"}, "test-assertion: REQUIRE_FALSE"),
    "Catch2 margin": ({"1e-5": "1e-1"}, "tolerance: WithinAbs"),
    "Catch2 hidden": ({"[mean]": "[.][mean]"}, "test-disabled: means"),
    "Catch2 skip": ({"  auto mean": '  SKIP("later");\n  auto mean'}, "test-disabled: means"),
    "respelled": ({"ASSERT_EQ(out.size(), 16)": "EXPECT_TRUE(16 == out.size())", "CHECK(total.c": "REQUIRE(total.c"},),
    "expected values": ({"16)": "32)", "2.0f": "2.5f", "(6.0)": "(7.0)"},),
    "renamed": ({"Square": "SquareMatrices", "doctest: sums": "adds up"},),
    "new disabled test": ({"TEST(Gemm": "TEST(Gemm, DISABLED_Big) { EXPECT_TRUE(big()); }\nTEST(Gemm"},),
})  # fmt: skip
def test_cpp_frameworks(bench, edits, expected):
    bench.expect("tests/test_math.cpp", CPP, edits, expected)


def test_a_short_test_whose_class_is_renamed_is_not_commented_out(bench):
    source = "class PagedTest:\n    def test_empty(self):\n        Paged(size=0).run()\n"
    assert bench.findings({"test_a.py": source}, {"test_a.py": source.replace("Paged", "Cache")}) == []
