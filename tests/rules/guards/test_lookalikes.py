"""Checks that stay in another form, and losses that look as if they did."""

import pytest

from rules.guards.analysis.change import Analysis
from rules.guards.settings import GuardSettings
from tests.support.guards import edited, table

BUFFER = """\
void upload(cl_context context, cl_command_queue queue, size_t size) {
  cl_int status;
  cl_mem buffer = clCreateBuffer(context, 0, size, NULL, &status);
  CL_CHECK(status);
  cl_mem part = clCreateSubBuffer(buffer, 0, 0, NULL, &status);
  CL_CHECK(status);
  fill(queue, buffer, part);
}
"""
MADE = "cl_mem buffer = clCreateBuffer(context, 0, size, NULL, &status);\n  CL_CHECK(status);"
IN_ONE = "cl_mem buffer;\n  CL_CHECK((buffer = clCreateBuffer(context, 0, size, NULL, &status), {}));"


@table({
    "the status comes last": ({MADE: IN_ONE.format("status")},),
    "a constant comes last": ({MADE: IN_ONE.format("0")}, "api-check: CL_CHECK(status)"),
    "only the next call's is tested": ({MADE: MADE.partition("\n")[0]}, "api-check: CL_CHECK(status)"),
})  # fmt: skip
def test_a_status_that_a_call_writes_through_a_pointer(bench, edits, expected):
    bench.expect("k.cpp", BUFFER, edits, expected)


def kinds(found):
    return [(each.kind, each.severity) for each in found]


@pytest.mark.parametrize(("body", "found"), [("check_status({})", []), ("return {}", [("api-check", "blocking")])])
def test_a_wrapper_with_the_runtimes_name_may_check_for_itself(bench, body, found):
    old = "def copy(to, source, size):\n    hip_check(hip.hipMemcpy(to, source, size))\n    return to\n"
    new = old.replace("hip_check(hip.hipMemcpy(to, source, size))", "runtime.hipMemcpy(to, source, size)")
    wrapper = "def hipMemcpy(to, source, size):\n    " + body.format("CALLS['copy'](to, source, size)")
    assert kinds(bench.findings({"k.py": old}, {"k.py": new, "runtime.py": wrapper})) == found


@pytest.mark.parametrize(("first", "found"), [("cute.arch.sync_warp()", []), ("pass", [("barrier", "blocking")])])
def test_a_barrier_may_move_into_a_new_override(bench, first, found):
    old = "@cute.jit\ndef take(queue, tile, i):\n    value = read(tile, i)\n    cute.arch.sync_warp()\n"
    old += "    queue.release(i)\n    return value\n"
    override = f"class Queue(Base):\n    def release(self, i):\n        {first}\n        Base.hand_back(self, i)\n"
    head = {"k.py": edited(old, {"    cute.arch.sync_warp()\n": ""}), "queue.py": override}
    assert kinds(bench.findings({"k.py": old}, head)) == found


@pytest.mark.parametrize(("call", "found"), [("_test_scan(4)", []), ("pass", ["test-disabled"])])
def test_a_test_may_become_the_helper_of_others(bench, call, found):
    old = "def test_scan(n=4):\n    x = make(n)\n    y = scan(x)\n    assert y[-1] == x.sum()\n    assert len(y) == n\n"
    new = f"{old.replace('test_scan', '_test_scan')}\ndef test_small():\n    {call}\n"
    assert [each.kind for each in bench.findings({"test_k.py": old}, {"test_k.py": new})] == found


@pytest.mark.parametrize(("scale", "severity"), [("2", "blocking"), ("gain", "warning")])
def test_a_bounds_guard_in_edited_code_is_only_suspected(bench, scale, severity):
    old = """\
__global__ void mix(float* x, float* y, int n, float gain) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float a = first(x) * 2;
  float b = second(x) * 2;
  float c = third(x) * 2;
  if (i < n) y[i] = a + b + c;
}
"""
    new = old.replace("if (i < n) ", "").replace("* 2", f"* {scale}")
    assert kinds(bench.findings({"k.cu": old}, {"k.cu": new})) == [("bounds-guard", severity)]


def test_a_status_is_known_by_the_success_that_it_is_compared_with(bench):
    source = (
        "void unload(Module m) {\n  auto error = lazy_unload_module(m);\n  HOST_ASSERT(error == CUDA_SUCCESS);\n}\n"
    )
    bench.expect("k.cpp", source, {"HOST_ASSERT(error == CUDA_SUCCESS);": ""}, ["api-check: HOST_ASSERT"])


def test_a_property_that_a_dispatch_reads_is_no_status(bench):
    refusal = 'TORCH_CHECK(a.scalar_type() == b.scalar_type(), "mixed types");'
    source = f"void add(Tensor a, Tensor b) {{\n  {refusal}\n  prepare(a, b);\n  launch<float>(a, b);\n}}\n"
    dispatch = "TYPE_SWITCH(a.scalar_type(), T, auto p = params<T>(a);\n launch<T>(a, b););"
    bench.expect("k.cpp", source, {refusal: "", "launch<float>(a, b);": dispatch}, ["refusal: TORCH_CHECK"])


def test_a_check_of_a_buffer_that_is_made_if_missing(bench):
    source = """\
def scale(x, out=None, keep=False):
    if keep:
        if out is None:
            out = torch.empty_like(x)
        assert out.shape == x.shape
    kernel[grid](x, out)
"""
    bench.expect("k.py", source, {"assert out.shape == x.shape": "pass"}, ["refusal: assert out.shape"])


@table({
    "their types": ({"to.size == from.size": "To::size == From::size"},),
    "other parameters": ({"to.size == from.size": "mask.size == bias.size"}, "refusal: static_assert"),
})  # fmt: skip
def test_a_check_of_parameters_may_name_their_types(bench, edits, expected):
    source = """\
template <class To, class From> __device__ void copy(To& to, const From& from, Row mask, Row bias) {
  static_assert(to.size == from.size, "the sizes must agree");
  for (int i = 0; i < to.size; i++) to[i] = from[i] * mask[i] + bias[i];
}
"""
    bench.expect("k.cu", source, edits, expected)


@pytest.mark.parametrize(
    ("instead", "severity"), [("return plain(x)", "blocking"), ("z = gather(x)\n        put(x, z)", "warning")]
)
def test_a_refusal_whose_own_branch_now_does_the_work(bench, instead, severity):
    old = "def run(x):\n    if x.is_sparse:\n        raise NotImplementedError\n    y = dense(x)\n    return y\n"
    new = old.replace("raise NotImplementedError", instead)
    assert kinds(bench.findings({"k.py": old}, {"k.py": new})) == [("refusal", severity)]


COPY = """\
void fetch(float* host, float* device, int n, cudaStream_t stream) {
  cudaMemcpyAsync(host, device, n, cudaMemcpyDeviceToHost, stream);
  GPU_TRY(cudaStreamSynchronize(stream));
  use(host, n);
}
"""


@pytest.mark.parametrize("wrapper", ["GPU_TRY", "CUDA_CHECK"])
def test_a_wait_is_a_barrier_whatever_macro_checks_it(bench, wrapper):
    source = COPY.replace("GPU_TRY", wrapper)
    bench.expect("k.cu", source, {wrapper: "DEVICE_TRY"}, [])
    bench.expect("k.cu", source, {f"{wrapper}(cudaStreamSynchronize(stream));": ""}, [f"barrier: {wrapper}"])


def test_a_macro_is_read_whole_though_it_was_first_met_deep_inside_helpers(bench):
    macros = "#define TRY(call) do { if ((call) != cudaSuccess) abort(); } while (0)\n#define VERIFY(call) TRY(call)\n"
    macros += "void c(int n) { VERIFY(cudaSetDevice(n)); }\nvoid b(int n) { c(n); }\nvoid a(int n) { b(n); }\n"
    analysis = Analysis(bench.change({"k.cu": ""}, {"k.cu": macros}), GuardSettings())
    (outer,), (macro,) = (analysis.new.library.changed(name, "k.cu") for name in ("a", "VERIFY"))
    analysis.new.summary(outer)
    assert len(analysis.new.summary(macro)) == 1


@pytest.mark.parametrize(("kept", "found"), [("CHECK(cudaGetLastError());", []), ("", ["launch-check"])])
def test_a_function_may_forward_to_its_namesake(bench, kept, found):
    old = "void add(float* x, int n) {\n  int grid = n / 256;\n  add_kernel<<<grid, 256>>>(x, n);\n  %s\n}\n"
    head = {"add.cuh": "void add(float* x, int n) {\n  detail::add(x, n);\n}\n", "detail/add.cuh": old % kept}
    assert [each.kind for each in bench.findings({"add.cuh": old % "CHECK(cudaGetLastError());"}, head)] == found


def test_a_status_that_a_branch_overwrites_is_not_the_one_that_it_checks(bench):
    source = """\
int setup(Desc d, float* bias, bool use_bias, bool save) {
  cublasStatus_t status;
  if (save) status = cublasLtMatmulDescInit(d);
  if (use_bias) {
    status = cublasLtMatmulDescSetAttribute(d, bias);
    if (status != CUBLAS_STATUS_SUCCESS) goto CLEANUP;
  }
  return run(d);
}
"""
    bench.expect("k.cu", source, {"if (use_bias)": "if (bias != nullptr)", "bool use_bias, ": ""}, [])


def test_a_stub_that_drops_its_arguments_is_still_a_stub(bench):
    old = "def index(dim, kind):\n    del dim, kind\n    raise Unsupported('indices')\n"
    new = "def index(dim, kind):\n    del kind\n    return f'id({dim})'\n"
    assert kinds(bench.findings({"k.py": old}, {"k.py": new})) == [("refusal", "warning")]


@pytest.mark.parametrize(("when", "severity"), [("get_backend() == 'tile'", "note"), ("True", "warning")])
def test_a_skip_of_the_repositorys_own_is_judged_by_its_definition(bench, when, severity):
    helper = {"tests/utils.py": f"def skipIfTile(reason):\n    return skipIf({when}, reason)\n"}
    old = "from tests.utils import skipIfTile\n\ndef test_scan():\n    assert scan(4) == 10\n"
    new = old.replace("def test", "@skipIfTile('no scans yet')\ndef test")
    found = bench.findings(helper | {"tests/test_k.py": old}, {"tests/test_k.py": new})
    assert kinds(found) == [("test-disabled", severity)]


@pytest.mark.parametrize("name", ["child", "successor", "n_successes"])
def test_a_name_that_only_starts_like_success_is_no_status(bench, name):
    check = f"    assert {name} < 8\n"
    source = f"def link(graph):\n    {name} = pick(graph)\n{check}    run(graph, {name})\n"
    bench.expect("k.py", source, {check: ""}, ["refusal: assert"])


def test_returning_a_successor_is_no_error(bench):
    shortcut = "  if (successor == node) return successor;\n"
    source = f"int follow(int node, int successor) {{\n{shortcut}  visit(node, successor);\n  return node;\n}}\n"
    bench.expect("k.cu", source, {shortcut: ""}, [])


FLAG_EDITS = {
    "a loop is turned round": (
        "while True:\n        FLAG = claim(x)\n        if FLAG:\n            break",
        "FLAG = False\n    while not FLAG:\n        FLAG = claim(x)",
        [],
    ),
    "an early exit goes": (
        "for y in x:\n        FLAG = tune(y)\n        if FLAG:\n            break",
        "for y in x:\n        FLAG = tune(y)",
        [],
    ),
    "stored": ("FLAG = prepare(x)\n    assert FLAG", "FLAG = prepare(x)", ["refusal: assert"]),
    "unpacked": ("x, FLAG = prepare(x)\n    assert FLAG", "x, FLAG = prepare(x)", ["refusal: assert"]),
}


@pytest.mark.parametrize("name", ["ok", "success", "was_successful", "num_success"])
@pytest.mark.parametrize(("old", "new", "expected"), FLAG_EDITS.values(), ids=FLAG_EDITS)
def test_a_flag_is_judged_alike_whatever_it_is_called(bench, name, old, new, expected):
    old, new = (text.replace("FLAG", name) for text in (old, new))
    bench.expect("k.py", f"def start(x):\n    {old}\n    return run(x)\n", {old: new}, expected)


def test_a_status_that_is_stored_as_a_comparison_is_followed(bench):
    stored, check = "bool ok = cudaMemset(x, 0, n) == cudaSuccess;", "TORCH_CHECK(ok);"
    source = f"void start(float* x, int n) {{\n  {stored}\n  {check}\n  run(x);\n}}\n"
    bench.expect("k.cu", source, {check: ""}, ["api-check: TORCH_CHECK"])
    bench.expect("k.cu", source, {stored: "", check: "CUDA_CHECK(cudaMemset(x, 0, n));"}, [])


def test_a_flag_about_streams_is_no_stream(bench):
    bench.expect("k.py", "def run(x):\n    fill[(1,)](x, TWO_STREAM=True)\n", {", TWO_STREAM=True": ""}, [])


@pytest.mark.parametrize("name", ["aligned", "status", "result"])
def test_a_property_is_no_status_whatever_holds_it(bench, name):
    check = f"TORCH_CHECK({name});"
    source = f"void start(float* x) {{\n  bool {name} = is_aligned(x);\n  {check}\n  run(x);\n}}\n"
    bench.expect("k.cu", source, {check: ""}, ["refusal: TORCH_CHECK"])
