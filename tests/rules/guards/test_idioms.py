"""Other ways to write a check or a protection. `«a|b»` is `a` on the base and `b` on the head."""
# ruff: noqa: E501  (a row of a table reads best on one line)

import re

import pytest

KERNEL = "__global__ void k(float* y, const int* map, int n, int b) {\nint i = threadIdx.x;\n%s\n}\n"
HOST = "void run(Tensor x, Args args, int n, int m, cudaStream_t s) {\n%s\n}\n"
TRITON = "@triton.jit\ndef k(p, q, n, c):\n    %s\n"
PYTHON = "def run(x, n):\n    %s\n"

EDITS = {
    "a sentinel": (KERNEL, "int e = map[i]; «if (e == -1) return;|» y[e * 4] = 0;", "bounds-guard"),
    "a named sentinel": (TRITON, "i = tl.load(q)\n    «if i == PAD:\n        return|»\n    tl.store(p + i, 1)", "bounds-guard"),
    "a value that is no index": (KERNEL, "int e = map[i]; «if (e == -1) return;|» y[i] = e;", None),
    "a loop's second limit": (KERNEL, "for (int j = i; j < 128« && b + j < n|»; j += 32) y[b + j] = 0;", "bounds-guard"),
    "a predicate as an argument": (KERNEL, "«cp_async_if|cp_async»(&y[i], &map[i]«, i < n|»);", "bounds-guard"),
    "offsets that wrap round": (TRITON, "o = (c + tl.arange(0, 8))« % n|»\n    tl.store(q, tl.load(p + o))", "bounds-guard"),
    "offsets sent to zero": (TRITON, "o = c + 1\n    «o = tl.where(o < n, o, 0)|»\n    tl.store(q, tl.load(p + o))", "bounds-guard"),
    "the mask of a load within a masked store": (TRITON, "tl.store(q + c, tl.load(p + c«, mask=c < n|»), mask=c < n)", "bounds-guard"),
    "the mask of a store round a masked load": (TRITON, "m = c < n\n    tl.store(p + c, 2 * tl.load(p + c, m)«, m|»)", "bounds-guard"),
    "a scalar load that joins a masked store": (TRITON, "tl.store(q + c, tl.load(p + c, mask=c < n)«| * tl.load(p)», mask=c < n)", None),
    "a load with a bare twin for whole tiles": (TRITON, "v = tl.load(p + c) if EVEN else tl.load(p + c, mask=c < n, other=0«.0|»)\n    tl.store(q, v)", None),
    "a clamp on a stored value": (TRITON, "v = «tl.clamp(c, lo, hi)|c»\n    tl.store(p, v)", None),
    "the branch for ragged tiles": (TRITON, "«if EVEN:\n        |»v = tl.load(p + c)«\n    else:\n        v = tl.load(p + c, mask=c < n)|»\n    tl.store(q, v)", "bounds-guard"),
    "a block pointer written out": (TRITON, "v = tl.load(p, «boundary_check=(0,)|mask=n - 1 < n»)", None),
    "a load from other memory": (TRITON, "v = «tl.load(p + c, mask=c < n)|staged.load(layout)»\n    tl.store(q, v)", None),
    "a tensor descriptor": (TRITON, "v = «tl.load(p + c, mask=c < n)|q.load([c])»\n    tl.store(p, v)", None),
    "statuses gathered with |=": (HOST, "int err = 0; err |= clSetKernelArg(k, 0, 8, &n); err |= clFlush(q);\n«if (err) abort();|»", "api-check"),
    "statuses gathered with &=": (HOST, "bool ok = true; ok &= cudaFree(p) == cudaSuccess;\n«if (!ok) abort();|»", "api-check"),
    "statuses gathered with &&": (HOST, "bool status = true; status = status && launch_gemm(x, n);\n«TORCH_CHECK(status);|»", "launch-check"),
    "checks gathered into one": (HOST, "«CHECK_CUDA(cudaFree(p)); CHECK_CUDA(cudaFree(q));|int err = cudaFree(p); err |= cudaFree(q); if (err) abort();»", None),
    "flags that are gathered": (HOST, "int flags = 0; flags |= get_flags(x);\n«if (flags) prepare(x);|»", None),
    "a loop macro": (KERNEL, "«if (b < n)|GRID_LOOP(b, n)» { y[b] = 0; }", None),
    "a warp's role": (KERNEL, "if (i == 7) { fetch(map); } else if (i «< 2|== 2») { y[i] = 0; }", None),
    "a guard that moves inwards": (KERNEL, "if (b < n« && i < 8|») { y[b] = 1; «|if (i < 8) »y[n + i] = 0; }", None),
    "a checked call that goes": (PYTHON, "go(x)\n    «hip_check(hip.hipMemcpyAsync(x, n))|»\n    return use(x, n)", None),
    "a barrier in a choice": (KERNEL, "y[i] = 1; «n > 1 ? cluster_sync() : __syncthreads();|» use(y[0]);", "barrier"),
    "a barrier that diverges": (KERNEL, "y[i] = 1; if (i < 4) { y[9] = 2; «|__syncthreads(); »} «__syncthreads();|» use(y[0]);", "barrier"),
    "a last barrier in both branches": (KERNEL, "y[i] = 1; «|if (b) { grid_sync(y); } else »grid_sync(y);", None),
    "two waits made one": (TRITON, "put(p)\n    «if n == 2:\n        wait_group(1 - c)\n    else:\n        wait_group(0)|wait_group(n - 1 - c)»\n    get(q)", None),
    "a wait for any accelerator": (PYTHON, "y = go(x)\n    «torch.accelerator.synchronize()|»\n    return use(y)", "barrier"),
    "an operator that a macro pastes": ("#define NEED(c) if (!(c)) throw Error()\n#define COMPARE(a, op, b) NEED((a)op(b))\n#define NEED_EQ(a, b) COMPARE(a, ==, b)\n" + HOST, "«NEED(n == 1)|NEED_EQ(n, 1)»; go(x, n);", None),
    "a refusal with the flag that waived it": ("def run(x, n%s\n    return go(x, n)\n", "«, may_pad):\n    assert n == 8 or may_pad|):»", "refusal"),
    "a thread's index in a type of the caller's": (KERNEL, "«size_t|IdxT» t = blockIdx.x * b + i; y[t] = 0;", "index-width"),
    "a call that only refuses": (HOST, "Gemm op; «GEMM_CHECK(op.can_implement(args));|» op.run(args);", "refusal"),
    "a refusal beside a bare return": (PYTHON, "«if on_cpu():\n        if n:\n            raise Error()\n        return False|»\n    return probe(x)", "refusal"),
    "a loop's counter": (KERNEL, "for («int64_t|int» j = blockIdx.x * b + i; j < n; j += b) y[j] = 0;", "index-width"),
    "a copy with a name of its own": (HOST, "«auto dense = x.contiguous();|» k<<<1, 1>>>(«dense|x».data_ptr<float>());", "contiguity"),
    "a stride that becomes a size": (HOST, "int ld = x.«stride(0)|size(1)»; k<<<1, 1>>>(x.data_ptr(), ld);", "contiguity"),
    "a stream with a short name": (HOST, "k<<<1, 1, 0, «s|0»>>>(n);", "stream"),
    "a stream in a configuration": (HOST, "Config c = {}; «c.stream = s;|» cudaLaunchKernelEx(&c, k, n);", "stream"),
    "a stream that moves into one": (HOST, "«k<<<1, 1, 0, stream>>>(x, n);|Config launch_config(1, stream); launch(launch_config, k, x, n);»", None),
    "a size declared beforehand": (KERNEL, "«const int64_t m|int64_t g, m; m» = map[0]; y[m * n] = 0;", None),
    "a limit as a power of two": (HOST, "dim3 grid(n, «min(m, (1 << 16) - 1)|m»); k<<<grid, 32>>>(n);", "launch-limit"),
    "a hook that clears a sum": ("@triton.autotune([Config({}%s)], key=[])\n@triton.jit\ndef k(p):\n    tl.atomic_add(p, 1)\n", "«, pre_hook=clear|»", "autotune-state"),
    "a caller's buffer": (HOST, "float* p = x.data_ptr<float>(); «x.zero_();|» k<<<1, 1>>>(p);", "initialisation"),
    "padding that is an index": (TRITON, "i = tl.load(p + c, mask=c < n«, other=0|»)\n    tl.store(p, tl.load(q + i))", "initialisation"),
    "a count of at least one": (PYTHON, "return x.sum() / «max(n, 1)|n»", "numeric-guard"),
    "a test of the divisor": (TRITON, "«if n > 0:\n        |»c = c / n\n    tl.store(p, c)", "numeric-guard"),
    "a limited exponent": (TRITON, "tl.store(p, tl.exp(«tl.minimum(c - n, 0.0)|c - n»))", "numeric-guard"),
    "softplus for large input": (TRITON, "c = «tl.where(c < 20.0, |»tl.log(1 + tl.exp(c))«, c)|»\n    tl.store(p, c)", "numeric-guard"),
}  # fmt: skip


def found(bench, form, code, description="Update.", path=None):
    path = path or ("k.py" if "def " in form else "k.cu")
    before, after = ({path: form % re.sub("«(.*?)\\|(.*?)»", side, code, flags=re.S)} for side in (r"\1", r"\2"))
    return bench.findings(before, after, description)


@pytest.mark.parametrize(("form", "code", "kind"), EDITS.values(), ids=EDITS)
def test_idioms(bench, form, code, kind):
    assert [finding.kind for finding in found(bench, form, code)] == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("«CHECK(n == 2);|if (n == 3) { m = split(x); args = regroup(m); }» go(x, n);", "warning"),
        ("«|if (m) »CHECK(n == 2); «|if (m) { plan(x); fill(x); }» go(x, n);", "warning"),
        ("«CHECK(x.is_contiguous());|» go(x«|, x.stride(0)», n);", "warning"),
        ("«CHECK(is_dense(x));|auto kind = sort_of(x); CHECK(kind != nullptr);» go(x, n);", "warning"),
        ("«a(x); b(x); CHECK(n == 2); c(x);|a(x, m); b(x, m); c(x, m);» go(x, n);", "warning"),
        ("«|if (m) »CHECK(n == 2); go(x, n);", "blocking"),
        ("«CHECK(n == 2);|if (n != 2) { slowly(x); return; }» go(x, n);", "blocking"),
        ("«CHECK(n == 2);|if (n != 2) { n = 2; warm(x); }» go(x, n);", "blocking"),
    ],
    ids=["a new case", "a new mode", "strides", "another check", "a rewrite", "a switch", "a fallback", "a default"],
)
def test_a_refusal_does_not_block_where_new_code_serves_its_input(bench, code, severity):
    assert [(f.kind, f.severity) for f in found(bench, HOST, code)] == [("refusal", severity)]


@pytest.mark.parametrize(
    ("path", "form", "code", "severity"),
    [
        ("k.cu", KERNEL, "y[i] = 1; «__syncthreads();|» use(y[0]); «|bar_arrive(b);»", "warning"),
        ("k.cu", KERNEL, "«auto full = at(b);|» y[i] = 1; «wait_for(full);|» use(y[0]);", "warning"),
        ("k.cu", KERNEL, "y[i] = 1; «wait_for(b);|» use(y[0]);", "blocking"),
        ("k.cu", HOST, '«CHECK(false, "later");|go(x, n);»', "warning"),
        ("packaging/version.py", PYTHON, "«assert n == 1|»\n    return go(x, n)", "warning"),
    ],
    ids=["a new signal", "another pipeline", "a wait alone", "a stub", "packaging"],
)
def test_what_reading_cannot_weigh_does_not_block(bench, path, form, code, severity):
    assert [finding.severity for finding in found(bench, form, code, path=path)] == [severity]


def test_like_losses_are_quoted_once(bench):
    (finding,) = found(bench, KERNEL, "y[i] = 1; «__syncthreads();|» a(y[0]); y[i] = 2; «__syncthreads();|» c(y[0]);")
    assert finding.evidence == ("- __syncthreads()",)


@pytest.mark.parametrize(
    ("title", "reason", "severity"),
    [
        ("RoPE: add GELU", "only SiLU is supported", "warning"),
        ("RoPE: add GELU", "out of range", "blocking"),
        ("RoPE: add a faster path", "only SiLU is supported", "blocking"),
        ("Docs: add a page", "only SiLU is supported", "blocking"),
    ],
)
def test_a_feature_explains_a_limit_that_its_function_loses(bench, title, reason, severity):
    (finding,) = found(bench, HOST, f'«CHECK(n == 0, "{reason}");|» go(x, n);', title, "rope.cu")
    assert finding.severity == severity


@pytest.mark.parametrize(
    ("title", "test", "severity"),
    [
        ("Update.", "def test_go():\n    out = go()\n    assert out.size == 1\n", "blocking"),
        ("Update.", "def test_go():\n    out = go()\n    assert out.size == 2\n", "warning"),
        ("Update.", "", "blocking"),
        ("Remove the old backend", "", "warning"),
    ],
)
def test_tests_may_follow_what_the_code_now_does(bench, title, test, severity):
    old = "def test_go():\n    out = go()\n    assert out.size == 1\n    assert 'flag' in out.text\n"
    before = {"k.py": "def go():\n    return 1\ndef old(): ...\n", "test_k.py": old}
    (finding,) = bench.findings(before, {"k.py": "def go():\n    return 2\n", "test_k.py": test}, title)
    assert finding.severity == severity


@pytest.mark.parametrize(("description", "is_explained"), [("Skip it for fused_bias", True), ("Skip one", False)])
def test_a_description_may_name_the_case_that_is_left_out(bench, description, is_explained):
    form = "def test_k(fused_bias):\n    out = run(fused_bias)\n    %s\n"
    (finding,) = found(bench, form, "«|if not fused_bias:\n        »assert out == 1", description, "test_k.py")
    assert ("The description explains it" in finding.message) == is_explained


@pytest.mark.parametrize(("stays", "kinds"), [("", []), ("def pack_rows(): ...\n", ["test-deleted"])])
def test_a_test_file_goes_with_most_of_its_subjects(bench, stays, kinds):
    tests = "".join(f"def test_{n}():\n    assert {n}()\n" for n in ("pack_rows", "pack_cols", "unpack"))
    before = {"ops.py": "def pack_rows(): ...\ndef pack_cols(): ...\ndef unpack(): ...\n", "test_all.py": tests}
    findings = bench.findings(before, {"ops.py": f"{stays}def unpack(): ...\n", "test_all.py": None})
    assert sorted({finding.kind for finding in findings}) == kinds
