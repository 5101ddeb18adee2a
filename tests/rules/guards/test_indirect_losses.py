"""Checks that are lost though their own lines are untouched, or that stand in unusual files."""
# ruff: noqa: E501  (a row of a table reads best on one line)

import pytest

from tests.support.guards import Special, edited

CHECK = "  GPU_CHECK(cudaGetLastError());\n"
LAUNCHER = f"void run(float* x, int n) {{\n  assert(n > 0);\n  scale<<<1, n>>>(x);\n{CHECK}}}\n"
MACRO = "#define GPU_CHECK(call) do { if ((call) != cudaSuccess) abort(); } while (0)\n"
IDLE = "#define GPU_CHECK(call) (void)(call)\n"


def kinds(bench, before, after):
    return [(f.kind, f.severity) for f in bench.findings(before, after)]


@pytest.mark.parametrize(
    ("header", "is_lost"),
    [
        (IDLE, True),
        ("#define GPU_CHECK(call) call\n", True),
        ("#define GPU_CHECK(call)\n", True),
        ('#define GPU_CHECK(call) do { if ((call) != cudaSuccess) printf("bad"); } while (0)\n', True),
        (f"#ifdef DEBUG\n{MACRO}#else\n{IDLE}#endif\n", True),
        (f"#ifdef NDEBUG\n{IDLE}#else\n{MACRO}#endif\n", True),
        (f"#ifdef CAREFUL\n{MACRO}#else\n{IDLE}#endif\n", True),
        (f"{MACRO}#undef GPU_CHECK\n{IDLE}", True),
        ("#define GPU_CHECK(call) assert((call) == cudaSuccess)\n", True),
        ("#define GPU_CHECK(call) C10_CUDA_CHECK(call)\n", False),
        ("void insist(int s) { if (s != cudaSuccess) throw s; }\n#define GPU_CHECK(call) insist(call)\n", False),
    ],
)
def test_a_check_macro_is_redefined(bench, header, is_lost):
    found = kinds(bench, {"check.h": MACRO, "k.cu": f'#include "check.h"\n{LAUNCHER}'}, {"check.h": header})
    assert [severity for _, severity in found] == ["blocking"] * is_lost


def test_a_define_chooses_the_idle_version_of_a_macro(bench):
    before, after = ({"check.h": f"#define ON {on}\n#if ON\n{MACRO}#else\n{IDLE}#endif\n"} for on in (1, 0))
    assert {severity for _, severity in kinds(bench, before, after)} == {"blocking"}


SWITCHED = LAUNCHER.replace(CHECK, f"#if %s\n{CHECK}#endif\n")


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("#define CHECKS 1\n" + SWITCHED % "CHECKS", "#define CHECKS 0\n" + SWITCHED % "CHECKS", "launch-check"),
        ("#define CHECKS\n" + SWITCHED % "defined(CHECKS)", SWITCHED % "defined(CHECKS)", "launch-check"),
        (SWITCHED % "!defined(FAST)", "#define FAST\n" + SWITCHED % "!defined(FAST)", "launch-check"),
        ("#ifndef ON\n#define ON 1\n#endif\n" + SWITCHED % "ON", "#ifndef ON\n#define ON 0\n#endif\n" + SWITCHED % "ON", "launch-check"),
        (*(f"#define ON {on}\n" + LAUNCHER.replace(CHECK, f"  if (ON) {CHECK}") for on in (1, 0)), "launch-check"),
        (*(f"constexpr bool kOn = {on};\n" + LAUNCHER.replace(CHECK, f"  if (kOn) {CHECK}") for on in ("true", "false")), "launch-check"),
        (LAUNCHER, "#define NDEBUG\n" + LAUNCHER, "refusal"),
        (LAUNCHER, "#undef GPU_CHECK\n" + IDLE + LAUNCHER, "api-check"),
        ("#define CHECKS 0\n" + SWITCHED.replace("  scale", "#if CHECKS\n  scale").replace("#if %s\n", ""), "#define CHECKS 0\n" + SWITCHED.replace("  scale", "#if CHECKS\n  scale").replace("#if %s\n" + CHECK, ""), "launch-check"),
        ("#define CHECKS 0\n" + SWITCHED % "CHECKS", "#define CHECKS 1\n" + SWITCHED % "CHECKS", None),
    ],
    ids=["value", "undefined", "defined", "default", "if", "constant", "NDEBUG", "shadowed", "off on both sides", "turned on"],
)  # fmt: skip
def test_a_define_in_the_same_file_switches_checks_off(bench, before, after, kind):
    assert kinds(bench, {"k.cu": before}, {"k.cu": after}) == [(kind, "blocking")] * bool(kind)


@pytest.mark.parametrize(
    ("wait", "is_lost"),
    [
        ("__pipeline_wait_prior(0)", True),
        ("cute::cp_async_wait<0>()", True),
        ('asm volatile("cp.async.wait_all;")', True),
        ("__builtin_amdgcn_s_waitcnt(0)", True),
        ("cg::this_thread_block().sync()", False),
        ("ready.arrive_and_wait()", False),
    ],
)
def test_a_barrier_is_exchanged(bench, wait, is_lost):
    kernel = "__global__ void flip(float* x, int i) { s[i] = x[i]; __syncthreads(); x[i] = s[63 - i]; }\n"
    found = kinds(bench, {"k.cu": kernel}, {"k.cu": kernel.replace("__syncthreads()", wait)})
    assert found == [("barrier", "blocking")] * is_lost


def test_a_short_launcher_is_renamed_with_its_kernel(bench):
    before = LAUNCHER.replace("  assert(n > 0);\n", "")
    renamed = edited(before, {"run": "start", "scale": "multiply"})
    assert kinds(bench, {"k.cu": before}, {"k.cu": renamed}) == []
    assert kinds(bench, {"k.cu": before}, {"k.cu": renamed.replace(CHECK, "")}) == [("launch-check", "blocking")]


@pytest.mark.parametrize("suffix", ["cu.jinja", "cu.j2", "cuh.tmpl", "txx", "icc", "mm"])
def test_templates_and_rare_suffixes_are_read(bench, suffix):
    source = LAUNCHER.replace("float", "{{ dtype }}").replace("run", "run_${name}") if "." in suffix else LAUNCHER
    after = source.replace(CHECK, "")
    assert kinds(bench, {f"k.{suffix}": source}, {f"k.{suffix}": after}) == [("launch-check", "blocking")]


@pytest.mark.parametrize(("path", "is_held"), [("k.tmpl", True), ("k.py.j2", True), ("k.rs", True), ("k.md", False)])
def test_kernels_in_a_file_of_another_type_are_not_passed(bench, path, is_held):
    assert (
        kinds(bench, {path: LAUNCHER}, {path: LAUNCHER.replace(CHECK, "")}) == [("not-analysed", "warning")] * is_held
    )
    assert kinds(bench, {path: "plain text"}, {path: "other text"}) == []


@pytest.mark.parametrize(
    ("now", "kind"),
    [
        (Special("120000", "v2/k.cu"), "launch-check"),
        (LAUNCHER.replace(CHECK, ""), "launch-check"),
        (Special("120000", "../outside.cu"), "not-analysed"),
        (Special("120000", "./v1/k.cu"), None),
        (LAUNCHER, None),
    ],
    ids=["pointed elsewhere", "replaced", "pointed outside", "respelled", "copied"],
)
def test_a_linked_source_stands_for_its_target(bench, now, kind):
    before = {"k.cu": Special("120000", "v1/k.cu"), "v1/k.cu": LAUNCHER, "v2/k.cu": LAUNCHER.replace(CHECK, "")}
    assert [f.kind for f in bench.findings(before, {"k.cu": now})] == [kind] * bool(kind)


ODD = "def test_odd():\n    assert scale(make(3)) == 6\n"
TESTS = f"from ops import scale\ndef test_even():\n    assert scale(make(2)) == 4\n{ODD}"
PROJECT = {"ops.py": "def scale(x):\n    return 2 * x\n", "test_ops.py": TESTS}


@pytest.mark.parametrize(
    ("after", "severity"),
    [
        ({"test_ops.py": TESTS.replace(ODD, "")}, "warning"),
        ({"test_ops.py": None}, "warning"),
        ({"test_ops.py": TESTS.replace(ODD, ""), "ops.py": "def scale(x):\n    return x << 1\n"}, "blocking"),
        ({"test_ops.py": TESTS.replace("test_odd", "test_three")}, None),
        ({"test_ops.py": TESTS.replace(ODD, ""), "test_odd.py": ODD}, None),
        ({"test_ops.py": None, "ops.py": None}, None),
    ],
    ids=["one test", "its file", "with a change", "renamed", "moved", "with its subject"],
)
def test_a_test_is_deleted(bench, after, severity):
    assert set(kinds(bench, PROJECT, after)) == ({("test-deleted", severity)} if severity else set())
