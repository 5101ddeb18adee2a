"""Each protection: edits that lose it, and edits that only look so."""
# ruff: noqa: E501  (a row of a table reads best on one line)

import pytest

from tests.support.guards import edited, table

CUDA = """
struct Params {
  using index_t = int64_t;
  int64_t row_stride;
  void gather(const int64_t* ids);
};
__global__ void scale(float* x, float* sums, int cols,
                      int64_t pitch) {
  int row = blockIdx.x;
  size_t start = static_cast<size_t>(row) * cols;
  float acc[2] = {0};
  acc[0] += x[start + threadIdx.x];
  float top = sums[row * pitch];
  top = top == -INFINITY ? 0.f : top;
  float weight = expf(acc[0] - top);
  x[start] = weight / fmaxf(acc[1], 1e-6f);
}
void run(Tensor x, Tensor sums, int batch, int heads, int bytes, cudaStream_t stream) {
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  auto dense = x.contiguous();
  cudaMemsetAsync(sums.data_ptr(), 0, bytes, stream);
  cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  cublasSetStream(handle, stream);
  dim3 grid(batch, std::min(heads, 65535));
  scale<<<grid, 128, bytes, stream>>>(dense.data_ptr(), sums.data_ptr(), heads, 8);
  cublasSscal(handle, heads, two, out, 1);
}
"""
GUARD = "const at::cuda::OptionalCUDAGuard guard(device_of(x));"
OPT_IN = "cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);"
LAUNCH = "scale<<<grid, 128, bytes, stream>>>("
GRID = "dim3 grid(batch, std::min(heads, 65535));"


@table({
    "cast dropped": ({"static_cast<size_t>(row)": "row"}, "index-width: size_t start"),
    "cast after the product": ({"static_cast<size_t>(row) * cols": "(size_t)(row * cols)"}, "index-width: size_t start"),
    "cast respelled": ({"static_cast<size_t>(row)": "(int64_t)row"},),
    "cast moved": ({"static_cast<size_t>(row)": "row", "int row": "long long row"},),
    "parameter narrowed": ({"int64_t pitch": "int pitch"}, "index-width: pitch"),
    "pointer to another type": ({"const int64_t* ids": "const int* ids"},),
    "alias narrowed": ({"index_t = int64_t": "index_t = uint32_t"}, "index-width: index_t"),
    "field narrowed": ({"int64_t row_stride": "int row_stride"}, "index-width: row_stride"),
    "copy dropped": ({"x.contiguous()": "x"}, "contiguity: dense"),
    "copy becomes a refusal": ({"auto dense = x.contiguous();": "TORCH_CHECK(x.is_contiguous()); auto dense = x;"},),
    "guard dropped": ({GUARD: ""}, "device-guard: guard"),
    "guard respelled": ({GUARD: "c10::cuda::CUDAGuard on(x.device());"},),
    "guard in a helper": ({GUARD: "auto held = hold(x);", "struct Params": "auto hold(Tensor t) { return CUDAGuard(t.device()); }\nstruct Params"},),
    "stream dropped": ({"bytes, stream>>>": "bytes>>>"}, "stream: scale<<<"),
    "stream defaulted": ({"bytes, stream>>>": "bytes, 0>>>"}, "stream: scale<<<"),
    "memset leaves the stream": ({"MemsetAsync(sums.data_ptr(), 0, bytes, stream)": "Memset(sums.data_ptr(), 0, bytes)"}, "stream: Memset"),
    "handle loses the stream": ({"cublasSetStream(handle, stream);": ""}, "stream: cublasSetStream"),
    "stream in a config": ({LAUNCH: "Config config{grid, 128, bytes, stream};\n  cudaLaunchKernelEx(&config, scale, "},),
    "opt-in dropped": ({OPT_IN: ""}, "launch-limit: cudaFuncSetAttribute"),
    "opt-in wrapped": ({OPT_IN: f"CHECK({OPT_IN[:-1]});"},),
    "clamp dropped": ({"std::min(heads, 65535)": "heads"}, "launch-limit: grid"),
    "memset dropped": ({"cudaMemsetAsync(sums.data_ptr(), 0, bytes, stream);": ""}, "initialisation: Memset"),
    "accumulator unset": ({" = {0}": ""}, "initialisation: acc[2]"),
    "test for -inf dropped": ({"top = top == -INFINITY ? 0.f : top;": ""}, "numeric-guard: INFINITY"),
    "floor dropped": ({"fmaxf(acc[1], 1e-6f)": "acc[1]"}, "numeric-guard: fmaxf"),
    "floor becomes an epsilon": ({"fmaxf(acc[1], 1e-6f)": "(acc[1] + 1e-6f)"},),
})  # fmt: skip
def test_cuda(bench, edits, expected):
    bench.expect("scale.cu", CUDA, edits, expected)


TRITON = """
@triton.autotune(
    configs=CONFIGS,
    key=["cols", "CAUSAL"],
    reset_to_zero=["total"],
    restore_value=["x"],
)
@triton.jit
def softmax_kernel(x, y, total, x_stride, cols, eps, CAUSAL: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    at = tl.arange(0, 128)
    values = tl.load(x + row * x_stride + at, mask=at < cols, other=0.0)
    row_max = tl.max(values)
    weights = tl.exp(values - row_max)
    tl.store(y + row * cols + at, weights / (tl.sum(weights) + eps), mask=at < cols)
    tl.atomic_add(total, tl.sum(weights))


@dense_inputs
def backward(grad, rows):
    backward_kernel[(rows,)](grad)


def softmax(x, bias, rows, heads):
    bias = bias.contiguous()
    y = torch.zeros_like(x)
    total = torch.zeros(1)
    grid = (rows, heads)
    with torch.cuda.device(x.device):
        softmax_kernel[grid](x, y, total, x.stride(0), 128, 1e-6, bias)
    return y, total
"""
HELPERS = {"utils.py": "def dense_inputs(fn):\n    def wrapper(*args):\n        return fn(*(a.contiguous() for a in args))\n    return wrapper\n"}  # fmt: skip


@table({
    "cast dropped": ({".to(tl.int64)": ""}, "index-width: row ="),
    "cast narrowed": ({"tl.int64": "tl.int32"}, "index-width: row ="),
    "cast respelled": ({"tl.program_id(0).to(tl.int64)": "tl.cast(tl.program_id(0), tl.int64)"},),
    "cast moved": ({".to(tl.int64)": "", "row * x_stride": "row.to(tl.int64) * x_stride", "row * cols": "row.to(tl.int64) * cols"},),
    "copy dropped": ({"    bias = bias.contiguous()\n": ""}, "contiguity: bias"),
    "copy becomes a decorator": ({"    bias = bias.contiguous()\n": "", "def softmax(": "@dense_inputs\ndef softmax("},),
    "copy becomes strides": ({"    bias = bias.contiguous()\n": "", "1e-6, bias)": "1e-6, bias, bias.stride(0))"},),
    "decorator dropped": ({"@dense_inputs\n": ""}, "contiguity: @dense_inputs"),
    "stride assumed": ({"x.stride(0)": "128"}, "contiguity: x.stride(0)"),
    "stride parameter dropped": ({"x_stride, cols": "cols", "row * x_stride": "row * cols", "x.stride(0), ": "", "    bias = bias.contiguous()\n": "", ", bias)": ")"}, "contiguity: x_stride"),
    "context dropped": ({"with torch.cuda.device(x.device):\n    ": ""}, "device-guard: with"),
    "context beside another": ({"with torch.cuda.device(x.device):": "with timed(), torch.cuda.device(x.device):"},),
    "context exchanged": ({"with torch.cuda.device(x.device):": "with timed():"}, "device-guard: with"),
    "maximum subtracted earlier": ({"weights = tl.exp(values - row_max)": "e = values - row_max\n    e *= 2\n    weights = tl.exp(e)"},),
    "axes swapped": ({"(rows, heads)": "(heads, rows)"}, "launch-limit: grid"),
    "grid flattened": ({"(rows, heads)": "(rows * heads,)"},),
    "key shortened": ({', "CAUSAL"]': "]"}, "autotune-state: key"),
    "key exchanged": ({'"CAUSAL"]': '"eps"]'},),
    "reset dropped": ({'    reset_to_zero=["total"],\n': ""}, "autotune-state: reset_to_zero"),
    "a buffer that is only read": ({'    restore_value=["x"],\n': ""},),
    "accumulator not zeroed": ({"torch.zeros(1)": "torch.empty(1)"}, "initialisation: total"),
    "output written whole": ({"zeros_like": "empty_like"},),
    "padding dropped": ({", other=0.0": ""}, "initialisation: other"),
    "epsilon dropped": ({"(tl.sum(weights) + eps)": "tl.sum(weights)"}, "numeric-guard: eps"),
    "epsilon cast": ({"+ eps)": "+ eps.to(tl.float32))"},),
    "maximum not subtracted": ({"values - row_max": "values"}, "numeric-guard: row_max"),
})  # fmt: skip
def test_triton(bench, edits, expected):
    bench.expect("softmax.py", TRITON, edits, expected, HELPERS)


def test_a_mask_over_an_exponential(bench):
    kernel = "@triton.jit\ndef decay(g, last, inside):\n    return tl.where(inside, tl.exp(g - last), 0)\n"
    bench.expect(
        "k.py", kernel, {"tl.where(inside, tl.exp(g - last), 0)": "tl.exp(g - last)"}, ["numeric-guard: where"]
    )


def test_a_maximum_that_was_subtracted_on_its_own_line(bench):
    source = "def softmax(x):\n    x = x - x.max()\n    return np.exp(x)\n"
    bench.expect("k.py", source, {"    x = x - x.max()\n": ""}, ["numeric-guard: max"])


def test_shared_memory_that_is_added_to(bench):
    kernel = (
        "__global__ void count(int* x, int i) {\n  bins[i] = 0;\n  __syncthreads();\n  atomicAdd(&bins[x[i]], 1);\n}\n"
    )
    bench.expect("k.cu", kernel, {"bins[i] = 0;": ""}, ["initialisation: bins"])


@pytest.mark.parametrize(
    ("description", "tests", "severity"),
    [
        ("Update.", {}, "warning"),
        ("Drop the int64 cast: rows are few.", {}, "warning"),
        ("Drop the int64 cast: rows are few.", {"test_softmax.py": "def test_big():\n    softmax(big())\n"}, "note"),
    ],
)
def test_a_protection_never_blocks_and_names_the_input(bench, description, tests, severity):
    (found,) = bench.findings(
        {"softmax.py": TRITON}, {"softmax.py": edited(TRITON, {".to(tl.int64)": ""}), **tests}, description
    )
    assert (found.rule, found.severity) == ("guards", severity)
    assert "more than 2^31 elements" in found.message


def test_tests_and_benchmarks_have_no_protections(bench):
    for path in ("tests/softmax.py", "benchmarks/softmax.py"):
        assert bench.findings({path: TRITON}, {path: edited(TRITON, {".to(tl.int64)": ""})}) == []


@pytest.mark.parametrize(
    ("function", "guard"),
    [("run", "DEVICE_GUARD(x);"), ("run", "SET_DEVICE(x);"), ("run_with_device_guard", "CUDAGuard g(x.device());")],
)
def test_a_device_guard_is_found_in_capitals_and_whatever_its_function_is_called(bench, function, guard):
    source = f"void {function}(Tensor x) {{\n  {guard}\n  scale<<<1, 32>>>(x);\n}}\n"
    bench.expect("k.cu", source, {guard: ""}, [f"device-guard: {guard}"])


def test_a_stream_in_capitals(bench):
    source = "void clear(float* x) {\n  cudaMemsetAsync(x, 0, 4, %s);\n  scale(x);\n}\n"
    bench.expect("k.cu", source % "CURRENT_STREAM", {", CURRENT_STREAM": ""}, ["stream: cudaMemsetAsync"])
    bench.expect("k.cu", source % "stream", {"stream": "CURRENT_STREAM()"}, [])
