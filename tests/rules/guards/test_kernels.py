from tests.support.guards import table

CUDA = """
__global__ void blur(const float* in, float* out, const int* map, int rows, int cols) {
  __shared__ float tile[256];
  int row = blockIdx.y;
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  int source = min(map[row], rows - 1);
  tile[threadIdx.x] = col < cols ? in[source * cols + col] : 0.f;
  __syncthreads();
  float sum = tile[threadIdx.x] + tile[threadIdx.x ^ 1];
  if (col < cols && sum > 0.f) {
    out[row * cols + col] = sum;
  }
  __threadfence();
  atomicAdd(&finished, 1);
}
"""
EXIT, SYNC, STORE = "if (row >= rows) return;", "__syncthreads();", "out[row * cols + col] = sum;"
GUARDED = f"if (col < cols && sum > 0.f) {{\n    {STORE}\n  }}"
READ = "float sum = tile[threadIdx.x] + tile[threadIdx.x ^ 1];"
LOST_EXIT, LOST_IF, LOST_SYNC = "bounds-guard: row >= rows", "bounds-guard: if (col", "barrier: __syncthreads"


@table({
    "early return": ({EXIT: ""}, LOST_EXIT),
    "early return commented out": ({EXIT: f"// {EXIT}"}, LOST_EXIT),
    "early return under a flag": ({EXIT: f"\n#ifdef SAFE\n{EXIT}\n#endif"}, LOST_EXIT),
    "early return under a condition": ({EXIT: f"if (kCareful) {{ {EXIT} }}"}, LOST_EXIT),
    "early return becomes an assert": ({EXIT: "assert(row < rows);"}, LOST_EXIT),
    "off by one": ({"row >= rows": "row > rows"}, LOST_EXIT),
    "plain if": ({GUARDED: STORE}, LOST_IF),
    "clause": ({"col < cols && sum": "sum"}, LOST_IF),
    "widened": ({"if (col < cols": "if (col < cols + 32"}, LOST_IF),
    "wrong extent": ({"if (col < cols": "if (col < rows * cols"}, LOST_IF),
    "store moved out": ({GUARDED: f"if (col < cols && sum > 0.f) {{ sum *= 2; }}\n{STORE}"}, LOST_IF),
    "ternary": ({"col < cols ? in[source * cols + col] : 0.f": "in[source * cols + col]"}, "bounds-guard: tile["),
    "clamp": ({"min(map[row], rows - 1)": "map[row]"}, "bounds-guard: min("),
    "clamp widened": ({"rows - 1)": "rows)"}, "bounds-guard: min("),
    "barrier": ({SYNC: ""}, LOST_SYNC),
    "barrier under if 0": ({SYNC: f"\n#if 0\n{SYNC}\n#endif"}, LOST_SYNC),
    "barrier under a condition": ({SYNC: f"if (cols > 32) {SYNC}"}, LOST_SYNC),
    "barrier narrowed to a warp": ({SYNC: "__syncwarp();"}, LOST_SYNC),
    "barrier becomes a fence": ({SYNC: "__threadfence_block();"}, LOST_SYNC),
    "barrier moved past the read": ({SYNC: "", READ: f"{READ}\n{SYNC}"}, LOST_SYNC),
    "fence": ({"__threadfence();": ""}, "barrier: __threadfence"),
    "mirrored": ({"row >= rows": "!(rows > row)", "if (col < cols": "if (cols - 1 >= col"},),
    "return becomes a block": ({EXIT: "if (row < rows) {", "&finished, 1);": "&finished, 1); }"},),
    "named": ({"if (col < cols &&": "const bool inside = col < cols;\nif (inside &&"},),
    "nested": ({GUARDED: f"if (col < cols) {{ if (sum > 0.f) {STORE} }}"},),
    "a test of a value goes": ({" && sum > 0.f": ""},),
    "hoisted": ({"col < cols && sum": "sum", EXIT: "if (row >= rows || col >= cols) return;"},),
    "predicate helper": ({"if (col < cols": "if (within(col, cols)",
                          "__global__": "__device__ bool within(int i, int n) { return i < n; }\n__global__"},),
    "grid-stride loop": ({"int row = blockIdx.y;": "", EXIT: "for (int row = blockIdx.y; row < rows; row += 8) {",
                          "&finished, 1);": "&finished, 1); }"},),
    "clamp respelled": ({"min(map[row], rows - 1)": "map[row] < rows ? map[row] : rows - 1"},),
    "deleted with its store": ({GUARDED: ""},),
    "barrier respelled": ({SYNC: "cg::this_thread_block().sync();"},),
    "barrier in assembly": ({SYNC: 'asm volatile("bar.sync 0;");'},),
    "barrier in a helper": ({SYNC: "meet();", "__global__": f"__device__ void meet() {{ {SYNC} }}\n__global__"},),
    "stronger fence": ({"__threadfence()": "__threadfence_system()"},),
    "deleted with its memory": ({"__shared__ float tile[256];": "", "tile[threadIdx.x] = ": "float v = ", SYNC: "",
                                        READ: "float sum = v + __shfl_xor_sync(~0u, v, 1);"},),
})  # fmt: skip
def test_cuda(bench, edits, expected):
    bench.expect("blur.cu", CUDA, edits, expected)


def test_a_barrier_before_a_loop_does_not_serve_its_rounds(bench):
    loop = "for (int s = 16; s > 0; s /= 2) {\n__syncthreads();\nif (i < s) sums[i] += sums[i + s];\n}"
    source = f"__global__ void k(int i) {{\nsums[i] = i;\n__syncthreads();\n{loop}\n}}"
    bench.expect("k.cu", source, {"{\n__syncthreads();": "{"}, ["barrier: __syncthreads"])
    bench.expect("k.cu", source, {"__syncthreads();\nfor": "for"}, [])


STREAMS = """
void fetch(float* host, float* x, cudaStream_t s, cudaEvent_t ready) {
  produce(x);
  CUDA_CHECK(cudaEventRecord(ready));
  CUDA_CHECK(cudaStreamWaitEvent(s, ready));
  CUDA_CHECK(cudaMemcpyAsync(host, x, 4, cudaMemcpyDeviceToHost, s));
  CUDA_CHECK(cudaStreamSynchronize(s));
  consume(host);
}
"""


@table({
    "synchronise": ({"CUDA_CHECK(cudaStreamSynchronize(s));": ""}, "barrier: Synchronize"),
    "event": ({"CUDA_CHECK(cudaStreamWaitEvent(s, ready));": "", "CUDA_CHECK(cudaEventRecord(ready));": ""}, "barrier"),
    "wider": ({"cudaStreamSynchronize(s)": "cudaDeviceSynchronize()"},),
    "blocking copy": ({"CUDA_CHECK(cudaStreamSynchronize(s));": "", "Async": "", "Host, s)": "Host)"},),
})  # fmt: skip
def test_stream_waits(bench, edits, expected):
    bench.expect("fetch.cpp", STREAMS, edits, expected)


TRITON = """
@triton.jit
def add(x_ptr, y_ptr, out_ptr, rows, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK % 16 == 0)
    row = tl.program_id(1)
    if row >= rows:
        return
    cols = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = (cols < n) & (cols >= 0)
    x = tl.load(x_ptr + row * n + cols, mask=mask, other=0.0)
    y = tl.load(y_ptr, boundary_check=(0, 1))
    tl.debug_barrier()
    tl.store(out_ptr + row * n + cols, x + y, cols < n)
"""


@table({
    "load's mask": ({", mask=mask, other=0.0": ""}, "bounds-guard: x = tl.load"),
    "mask of None": ({"mask=mask": "mask=None"}, "bounds-guard: x = tl.load"),
    "positional mask": ({"x + y, cols < n": "x + y"}, "bounds-guard: tl.store"),
    "mask widened": ({"x + y, cols < n": "x + y, cols <= n"}, "bounds-guard: tl.store"),
    "mask padded": ({"x + y, cols < n": "x + y, cols < n + BLOCK"}, "bounds-guard: tl.store"),
    "clause of a named mask": ({"(cols < n) & (cols >= 0)": "cols >= 0"}, "bounds-guard: mask ="),
    "boundary check": ({"(0, 1))": "(0,))"}, "bounds-guard: y = tl.load"),
    "early return": ({"    if row >= rows:\n        return\n": ""}, "bounds-guard: if row"),
    "static assertion": ({"tl.static_assert(BLOCK % 16 == 0)": ""}, "refusal: static_assert"),
    "barrier": ({"tl.debug_barrier()": ""}, "barrier: debug_barrier"),
    "mask renamed": ({"mask = (": "live = (", "mask=mask": "mask=live"},),
    "mask inlined": ({"mask=mask": "mask=(0 <= cols) & (n > cols)"},),
    "mask by keyword": ({"x + y, cols < n": "x + y, mask=mask"},),
    "other fill value": ({"other=0.0": "other=1.0"},),
})  # fmt: skip
def test_triton(bench, edits, expected):
    bench.expect("add.py", TRITON, edits, expected)


DSL = """
@cute.kernel
def copy(src, dst, smem, n):
    tid, _, _ = cute.arch.thread_idx()
    if tid < n:
        smem[tid] = src[tid]
    cute.arch.fence_view_async_shared()
    cute.arch.barrier()
    cute.copy(atom, smem, dst, pred=inside)

@T.prim_func
def main(A, B):
    with T.Kernel(blocks) as bx:
        for i in T.Parallel(128):
            if bx * 128 + i < size:
                B[bx * 128 + i] = A[i]

@helion.kernel()
def gather(x, out):
    for tile in hl.tile(out.size(0)):
        out[tile] = hl.load(x, [tile], extra_mask=tile.index < x.size(0))
"""


@table({
    "CuTe guard": ({"if tid < n:\n        ": ""}, "bounds-guard: if tid"),
    "CuTe predicate": ({", pred=inside": ""}, "bounds-guard: cute.copy"),
    "CuTe barrier": ({"cute.arch.barrier()": ""}, "barrier: barrier()"),
    "CuTe fence beside a barrier": ({"cute.arch.fence_view_async_shared()": ""}, "barrier: fence"),
    "TileLang guard": ({"if bx * 128 + i < size:\n                ": ""}, "bounds-guard: if bx"),
    "Helion mask": ({", extra_mask=tile.index < x.size(0)": ""}, "bounds-guard: hl.load"),
    "barrier respelled": ({"arch.barrier()": "arch.sync_threads()"},),
})  # fmt: skip
def test_python_kernel_languages(bench, edits, expected):
    bench.expect("kernels.py", DSL, edits, expected)


SCALES = """
@triton.jit
def scales(out, counts, start, n, experts, BLOCK: tl.constexpr):
    slots = tl.arange(0, BLOCK)
    total = tl.load(counts + slots, mask=slots < experts)
    at = start + tl.arange(0, 4)
    tl.store(out + at, total, mask=at < n)
"""


@table({
    "written out": ({"    at = start + tl.arange(0, 4)\n": "", " n,": "",
                     "at, total, mask=at < n": "start + tl.arange(0, 4), total"}, "bounds-guard: tl.store"),
    "the range ends at the limit": ({"(0, BLOCK)": "(0, experts)", ", mask=slots < experts": ""},),
})  # fmt: skip
def test_a_mask_goes_as_its_index_changes(bench, edits, expected):
    bench.expect("scales.py", SCALES, edits, expected)


FLAGGED = """
__global__ void fill(float* out, const int* stop, int n) {
  __shared__ int halt;
  int i = threadIdx.x * 4;
  if (i >= n) return;
  out[i] = 0;
  if (threadIdx.x == 0) halt = *stop;
  __syncthreads();
  if (halt) return;
  out[i + 1] = 1;
}
"""
STRIDED = "for (int group = threadIdx.x; group < groups(n); group += blockDim.x) {\n  int i = group * 4;"


@table({
    "a loop bounds the index": ({"int i = threadIdx.x * 4;\n  if (i >= n) return;": STRIDED, "= 1;": "= 1;\n}"},),
    "with a shared scalar": ({"__shared__ int halt;": "", "if (threadIdx.x == 0) halt = *stop;": "",
                              "__syncthreads();": "", "if (halt) return;": ""},),
})  # fmt: skip
def test_a_guard_that_is_no_longer_needed(bench, edits, expected):
    bench.expect("fill.cu", FLAGGED, edits, expected)


SCALED = """
__global__ void shrink(float* out, const float* scales, int n) {
  int i = threadIdx.x * 4;
  if (i >= n) return;
  int row = blockIdx.x;
  float scale = scales[row];
  out[i] = scale;
}
"""
UNGUARDED = {"int i = threadIdx.x * 4;\n  if (i >= n) return;": ""}


@table({
    "in a loop with a limit": ({**UNGUARDED, "out[i] = scale;": STRIDED + "\n  pack(tile + i, scale * gain);\n}"},),
    "with no loop": ({**UNGUARDED, "out[i] = scale;": "int i = threadIdx.x * 4;\n  out[i] = scale;"},
                     "bounds-guard: i >= n"),
})  # fmt: skip
def test_an_exit_ahead_of_accesses_that_do_not_use_its_index(bench, edits, expected):
    bench.expect("shrink.cu", SCALED, edits, expected)


PADDED = """
__global__ void stage(float* tile, const float* x, float* rest, int first, int n) {
  int i = threadIdx.x;
  if (i <= n) {
    tile[i] = x[first + i];
  } else {
    tile[i] = 0.f;
  }
  if (i < first) {
    tile[i] += 1;
  } else {
    rest[i - first] = tile[i];
  }
  if (i >= first + n) {
    tile[0] = 0.f;
  } else {
    tile[0] = rest[i];
  }
}
"""


@table({
    "stricter": ({"i <= n": "i < n"},),
    "with its offset": ({"i <= n": "first + i <= n"},),
    "with another clause": ({"i <= n": "i <= n && first + i >= 0"},),
    "the access in the else": ({"i >= first + n": "i > first + n"}, "bounds-guard: i >= first + n"),
    "looser": ({"i <= n": "i <= n + 1"}, "bounds-guard: i <= n"),
    "an else with an access of its own": ({"i < first": "i < first - 1"}, "bounds-guard: i < first"),
})  # fmt: skip
def test_a_stricter_guard_is_no_loss_to_the_else_that_pads(bench, edits, expected):
    bench.expect("stage.cu", PADDED, edits, expected)


def test_an_else_that_reads_through_a_pointer_keeps_its_guard(bench):
    source = """
    __global__ void stage(float* tile, const float* x, int row, int n, int m) {
      int i = threadIdx.x;
      const float* p = x + row * m;
      if (row >= n) { tile[i] = 0.f; } else { tile[i] = p[i]; }
    }
    """
    bench.expect("stage.cu", source, {"row >= n": "row > n"}, ["bounds-guard: row >= n"])


SIDE_STREAM = """
def fetch(self, rows):
    host = pinned(rows)
    with torch.cuda.stream(self.copy_stream):
        self.copy_stream.wait_stream(torch.cuda.current_stream())
        host.copy_(rows)
    return host
"""
WAIT = "self.copy_stream.wait_stream(torch.cuda.current_stream())"


@table({
    "the wait alone": ({WAIT: ""}, "barrier: wait_stream"),
    "with its stream": ({f"with torch.cuda.stream(self.copy_stream):\n        {WAIT}\n        ": ""},),
})  # fmt: skip
def test_a_side_stream(bench, edits, expected):
    bench.expect("fetch.py", SIDE_STREAM, edits, expected)


def test_one_wait_in_a_loop_serves_for_several(bench):
    waits = "left.consumer_wait(a)\n    right.consumer_wait(b)"
    source = f"@cute.jit\ndef mma(acc):\n    clear(acc)\n    {waits}\n    gemm(acc)\n"
    bench.expect(
        "mma.py", source, {waits: "for _ in range(2):\n        both.consumer_wait(s)\n        s.advance()"}, []
    )


SEMAPHORES = """
__global__ void step(Tile* q, Tile* o) {
  load_async(q_tile, q, q_ready);
  load_async(o_tile, o, o_ready);
  wait(q_ready, 0);
  multiply(acc, q_tile);
  wait(o_ready, 0);
  multiply(acc, o_tile);
}
"""


@table({
    "merged": ({"o, o_ready": "o, q_ready", "wait(o_ready, 0);": ""},),
    "not merged": ({"wait(o_ready, 0);": ""}, "barrier: o_ready"),
})  # fmt: skip
def test_one_wait_may_serve_for_two(bench, edits, expected):
    bench.expect("step.cu", SEMAPHORES, edits, expected)


def test_a_guard_of_a_pointer_s_offset(bench):
    source = "void f(float* x, int id) {\n  if (id < rows) {\n    float* p = x + id * n;\n    total += p[k];\n  }\n}"
    bench.expect("sum.cc", source, {"if (id < rows) ": ""}, ["bounds-guard: id < rows"])


def test_one_thread_s_rendezvous_is_no_barrier_for_its_block(bench):
    source = "__global__ void go() {\n  clear(x);\n  __syncthreads(); // first\n  if (tid == 0) team_sync(team);\n"
    source += "  __syncthreads();\n  send(x);\n}"
    bench.expect("go.cu", source, {"__syncthreads(); // first": ""}, ["barrier: first"])


def test_a_boundary_check_becomes_a_mask(bench):
    kernel = "@triton.jit\ndef copy(x, y, at, n):\n    tl.store(y, tl.load(x, boundary_check=(0,)))\n"
    bench.expect("k.py", kernel, {"boundary_check=(0,)": "mask=at < n"}, [])
