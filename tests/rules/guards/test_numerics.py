import pytest


@pytest.mark.parametrize(
    ("path", "old", "new", "kind"),
    [
        ("CMakeLists.txt", "set(FLAGS -O3)", "set(FLAGS -O3 --use_fast_math)", "fast-math"),
        ("Makefile", "# FLAGS += -ffast-math", "FLAGS += -ffast-math", "fast-math"),
        ("setup.py", 'flags = ["-O3"]', 'flags = ["-O3", "--ftz=true"]', "fast-math"),
        ("k.cu", "float y = expf(x);", "float y = __expf(x);", "approximate-intrinsic"),
        ("k.hip", "float y = 1 / x;", "float y = __builtin_amdgcn_rcpf(x);", "approximate-intrinsic"),
        ("k.cuh", 'asm("ex2.f32");', 'asm("ex2.approx.ftz.f32");', "approximate-intrinsic"),
        ("k.py", "y = tl.exp(x)", "y = libdevice.fast_expf(x)", "approximate-intrinsic"),
        ("k.py", "matmul.allow_tf32 = False", "matmul.allow_tf32 = True", "tf32"),
        ("k.py", 'c = tl.dot(a, b, input_precision="ieee")', "c = tl.dot(a, b)", "tf32"),
        ("k.cpp", "auto t = CUBLAS_COMPUTE_32F;", "auto t = CUBLAS_COMPUTE_32F_FAST_TF32;", "tf32"),
        ("k.cu", "float acc = 0;", "half acc = 0;", "narrower-accumulator"),
        ("k.cu", "void f() { double sum = 0; }", "void f() { float sum = 0; }", "narrower-accumulator"),
        ("k.h", "using ElementAccumulator = float;", "using ElementAccumulator = half_t;", "narrower-accumulator"),
        ("k.py", "acc = tl.zeros(s, tl.float32)", "acc = tl.zeros(s, tl.float16)", "narrower-accumulator"),
        (
            "k.py",
            "c = tl.dot(a, b, out_dtype=tl.float32)",
            "c = tl.dot(a, b, out_dtype=tl.float16)",
            "narrower-accumulator",
        ),
        ("k.cu", "half acc = 0;", "float acc = 0;", None),
        ("k.cu", "float y = __expf(x);", "float z = __expf(x);", None),
        ("k.cu", "float y = expf(x);", "float y = expf(x);  // not __expf", None),
        ("Makefile", "FLAGS = -O3", "FLAGS = -O3 -fno-fast-math  # never -ffast-math", None),
        ("k.py", "matmul.allow_tf32 = True", "matmul.allow_tf32 = False", None),
    ],
)
def test_lower_precision_is_a_warning(bench, path, old, new, kind):
    found = bench.findings({path: f"\n{old}\n"}, {path: f"\n{new}\n"})
    expected = [("numerics", kind, "warning", path, 2)] if kind else []
    assert [(f.rule, f.kind, f.severity, f.path, f.line) for f in found] == expected


def test_a_renamed_file_is_named_as_at_the_head(bench):
    source = "".join(f"float y{n} = expf({n});\n" for n in range(9))
    (found,) = bench.findings({"a.cu": source}, {"a.cu": None, "b.cu": source.replace("expf(3)", "__expf(3)")})
    assert (found.path, found.line, found.side) == ("b.cu", 4, "head")


def test_moved_code_lowers_nothing(bench):
    fast = "float f(float x) { return __expf(x); }\n"
    assert bench.findings({"a.cu": f"int a;\n{fast}", "b.cu": "\n"}, {"a.cu": "int a;\n", "b.cu": fast}) == []


@pytest.mark.parametrize(("call", "severity"), [("expf", "note"), ("quick", "warning")])
def test_new_code_lowers_nothing_until_old_code_calls_it(bench, call, severity):
    old = "float f(float x) {\n  return %s(x);\n}\n"
    new = "float quick(float x) {\n  return __expf(x);\n}\n"
    (found,) = bench.findings({"a.cu": old % "expf"}, {"a.cu": new + old % call})
    assert (found.kind, found.severity) == ("approximate-intrinsic", severity)
