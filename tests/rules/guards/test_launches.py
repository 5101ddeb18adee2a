import pytest

from tests.support.guards import table

HEADER = {
    "include/rt.h": r"""
#define MUST(call) do { cudaError_t e = (call); if (e != cudaSuccess) { fprintf(stderr, "bad"); abort(); } } while (0)
#define AFTER_KERNEL() MUST(cudaGetLastError())
#define GRUMBLE(call) do { cudaError_t e = (call); if (e != cudaSuccess) fprintf(stderr, "bad"); } while (0)
#ifdef NDEBUG
#define SLOW_MUST(call) (call)
#else
#define SLOW_MUST(call) MUST(call)
#endif
inline void settle(const char* what) {
  auto e = cudaGetLastError();
  if (e != cudaSuccess) throw std::runtime_error(what);
}
"""
}
HOST = """#include "rt.h"
void scale(float* x, float* host, int n, cudaStream_t stream) {
  MUST(cudaMemcpyAsync(x, host, n * 4, cudaMemcpyHostToDevice, stream));
  prepare<<<blocks(n), 256, 0, stream>>>(x, n);
  MUST(cudaGetLastError());
  finish<float><<<blocks(n), 128, 0, stream>>>(x, n);
  AFTER_KERNEL();
  record(x);
}
"""
FIRST, SECOND = "MUST(cudaGetLastError());", "AFTER_KERNEL();"
COPY = "cudaMemcpyAsync(x, host, n * 4, cudaMemcpyHostToDevice, stream)"
FINISH = "finish<float><<<blocks(n), 128, 0, stream>>>(x, n);"
LOST, LOST_FIRST, UNWRAPPED = "launch-check: AFTER_KERNEL", "launch-check: cudaGetLastError", "api-check: cudaMemcpy"


@table({
    "deleted": ({SECOND: ""}, LOST),
    "the first of two deleted": ({FIRST: ""}, LOST_FIRST),
    "line comment": ({SECOND: f"// {SECOND}"}, LOST),
    "block comment by added lines": ({SECOND: f"/*\n{SECOND}\n*/"}, LOST),
    "if 0": ({SECOND: f"\n#if 0\n{SECOND}\n#endif"}, LOST),
    "debug flag": ({SECOND: f"\n#ifdef DEBUG\n{SECOND}\n#endif"}, LOST),
    "not NDEBUG": ({SECOND: f"\n#ifndef NDEBUG\n{SECOND}\n#endif"}, LOST),
    "new condition": ({SECOND: f"if (verbose) {{\n{SECOND}\n}}"}, LOST),
    "condition without braces": ({SECOND: f'if (getenv("SYNC"))\n{SECOND}'}, LOST),
    "if false": ({SECOND: f"if (false) {SECOND}"}, LOST),
    "return before it": ({SECOND: f"return;\n{SECOND}"}, LOST),
    "early return before it": ({SECOND: f"if (n < 64) return;\n{SECOND}"}, LOST),
    "swallowed": ({SECOND: f"try {{ {SECOND} }} catch (...) {{}}"}, LOST),
    "read and dropped": ({FIRST: "cudaGetLastError();"}, LOST_FIRST),
    "cast to void": ({FIRST: "(void)cudaGetLastError();"}, LOST_FIRST),
    "stored and dropped": ({FIRST: "auto err = cudaGetLastError(); (void)err;"}, LOST_FIRST),
    "logged": ({FIRST: 'if (cudaGetLastError() != cudaSuccess) printf("oops");'}, LOST_FIRST),
    "logged by name": ({FIRST: 'printf("%s", cudaGetErrorString(cudaGetLastError()));'}, LOST_FIRST),
    "logging macro": ({FIRST: "GRUMBLE(cudaGetLastError());"}, LOST_FIRST),
    "assert": ({FIRST: "assert(cudaGetLastError() == cudaSuccess);"}, LOST_FIRST),
    "debug-only macro": ({FIRST: "SLOW_MUST(cudaGetLastError());"}, LOST_FIRST),
    "moved before its launch": ({SECOND: "", FINISH: f"{SECOND}\n{FINISH}"}, LOST),
    "error cleared first": ({SECOND: f"cudaGetLastError();\n{SECOND}"}, LOST),
    "uncalled helper": ({SECOND: "", "void scale": f"void later() {{ {SECOND} }}\nvoid scale"}, LOST),
    "uncalled lambda": ({SECOND: f"auto later = [&] {{ {SECOND} }};"}, LOST),
    "helper that does nothing": ({SECOND: "check_launch();", "void scale": "void check_launch() {}\nvoid scale"}, LOST),
    "only in a string": ({SECOND: 'puts("AFTER_KERNEL();");'}, LOST),
    "hidden among new checks": ({SECOND: "MUST(cudaMemset(x, 0, 4));\nMUST(cudaFree(host));"}, LOST),
    "a new launch takes it": ({FIRST: f"if (n > 9) {{ extra<<<1, 1>>>(x); {FIRST} }}"}, LOST_FIRST),
    "function renamed": ({SECOND: "", "void scale": "void rescale"}, LOST),
    "launch retuned": ({SECOND: "", FINISH: "finish_v2<float, 4><<<grid, block, smem, stream>>>(x, host, n);"}, LOST),
    "wrapper dropped": ({f"MUST({COPY})": COPY}, UNWRAPPED),
    "status voided": ({f"MUST({COPY})": f"(void){COPY}"}, UNWRAPPED),
    "status stored": ({f"MUST({COPY})": f"cudaError_t status = {COPY}"}, UNWRAPPED),
    "status logged": ({f"MUST({COPY})": f"GRUMBLE({COPY})"}, UNWRAPPED),
    "status in debug builds": ({f"MUST({COPY})": f"SLOW_MUST({COPY})"}, UNWRAPPED),
    "call swapped and unwrapped": ({f"MUST({COPY})": "cudaMemcpy(x, host, n * 4, cudaMemcpyHostToDevice)"}, UNWRAPPED,
                                   "stream: cudaMemcpyAsync"),
    "rewrapped": ({FIRST: "MUST(\n    cudaGetLastError()\n);"},),
    "peek": ({FIRST: "MUST(cudaPeekAtLastError());"},),
    "another macro": ({FIRST: SECOND},),
    "a framework's macro": ({SECOND: "C10_CUDA_KERNEL_LAUNCH_CHECK();"},),
    "a function of an untouched file": ({SECOND: 'settle("finish");'},),
    "spelled out": ({SECOND: "cudaError_t e = cudaGetLastError();\nif (e != cudaSuccess) throw Error(e);"},),
    "declared in the if": ({SECOND: "if (auto e = cudaGetLastError(); e != cudaSuccess) throw Error(e);"},),
    "checked synchronise": ({SECOND: "MUST(cudaDeviceSynchronize());\nMUST(cudaGetLastError());"},),
    "called helper": ({SECOND: "done();", "void scale": f"static void done() {{ {SECOND} }}\nvoid scale"},),
    "called lambda": ({SECOND: "done();", "  prepare": "auto done = [&] { MUST(cudaPeekAtLastError()); };\nprepare"},),
    "new macro": ({SECOND: "DONE;", "void scale": "#define DONE MUST(cudaPeekAtLastError())\nvoid scale"},),
    "deleted with its launch": ({SECOND: "", FINISH: ""},),
    "under a condition with its launch": ({SECOND: f"{SECOND} }}", FINISH: f"if (n > 0) {{ {FINISH}"},),
    "early return before the launch": ({FINISH: f"if (n == 0) return;\n{FINISH}"},),
    "two launches share it": ({FINISH: f"if (n > 9) {{ {FINISH} }} else {{ small<<<1, 32>>>(x, n); }}"},),
    "split": ({FINISH: "tail(x, n, stream);", SECOND: "",
               "void scale": f"void tail(float* x, int n, cudaStream_t stream) {{ {FINISH} {SECOND} }}\nvoid scale"},),
    "launch that returns its status": ({SECOND: "", FINISH: "MUST(cudaLaunchKernel(finish, g, b, args, 0, stream));"},),
    "call deleted": ({f"MUST({COPY});": ""},),
    "status tested by hand": ({f"MUST({COPY});": f"if ({COPY} != cudaSuccess) abort();"},),
    "status tested later": ({f"MUST({COPY});": f"auto status = {COPY};\nMUST(status);"},),
})  # fmt: skip
def test_cuda(bench, edits, expected):
    bench.expect("src/scale.cu", HOST, edits, expected, HEADER)


HIP = """
int gemv(const half* a, half* c, int m, hipStream_t s) {
  hipError_t rc = hipMemsetAsync(c, 0, m, s);
  if (rc != hipSuccess) return -1;
  switch (m) {
    case 1: hipLaunchKernelGGL(skinny<1>, dim3(8), dim3(64), 0, s, a, c); break;
    case 2: hipLaunchKernelGGL(skinny<2>, dim3(8), dim3(64), 0, s, a, c); break;
    default:
      throw std::runtime_error("no kernel for " + std::to_string(m) + " rows");
  }
  hipError_t err = hipGetLastError();
  if (err != hipSuccess) {
    throw std::runtime_error("launch failed");
  }
  return 0;
}
"""
THROW = 'throw std::runtime_error("launch failed");'
REFUSE = 'throw std::runtime_error("no kernel for " + std::to_string(m) + " rows");'
TEST = f"if (err != hipSuccess) {{\n    {THROW}\n  }}"


@table({
    "test deleted": ({TEST: ""}, "launch-check: if (err"),
    "all deleted": ({TEST: "", "hipError_t err = hipGetLastError();": ""}, "launch-check: if (err"),
    "throw logged": ({THROW: 'std::cerr << "launch failed";'}, "launch-check: if (err"),
    "throw commented out": ({THROW: f"// {THROW}"}, "launch-check: if (err"),
    "one error excused": ({"err != hipSuccess": "err != hipSuccess && err != hipErrorInvalidValue"}, "launch-check"),
    "only when strict": ({"err != hipSuccess": "strict && err != hipSuccess"}, "launch-check: if (err"),
    "read replaced by success": ({"hipGetLastError()": "hipSuccess"}, "launch-check: if (err"),
    "error return dropped": ({"if (rc != hipSuccess) return -1;": ""}, "api-check: if (rc"),
    "default falls through": ({REFUSE: "hipLaunchKernelGGL(skinny<4>, dim3(8), dim3(64), 0, s, a, c);"}, "refusal"),
    "default does nothing": ({REFUSE: "break;"}, "refusal"),
    "a case returns early": ({"a, c); break;\n    default": "a, c); return 0;\n    default"}, "launch-check"),
    "reworded": ({"launch failed": "could not launch"},),
    "error returned": ({THROW: "return -2;"},),
    "mirrored": ({"err != hipSuccess": "hipSuccess != err"},),
    "truthy": ({"err != hipSuccess": "err"},),
    "inverted": ({TEST: "", "  return 0;": f"if (err == hipSuccess) return 0;\n{THROW}"},),
    "renamed": ({"hipError_t err": "const auto status", "(err !=": "(status !="},),
    "one more case": ({"    default": "case 3: hipLaunchKernelGGL(skinny<3>, dim3(8), dim3(64), 0, s, a, c); break;\n"
                                      "default"},),
})  # fmt: skip
def test_hip(bench, edits, expected):
    bench.expect("src/gemv.hip", HIP, edits, expected)


@table({
    "emptied": ({"#define AFTER_KERNEL() MUST(cudaGetLastError())": "#define AFTER_KERNEL()"}, "launch-check: AFTER_"),
    "stops aborting": ({'"bad"); abort(); }': '"bad"); }'}, "api-check: MUST"),
    "function stops throwing": ({"throw std::runtime_error(what)": "puts(what)"}, "launch-check: if (e"),
    "debug builds only": ({"#define AFTER_KERNEL() MUST(cudaGetLastError())": "#ifdef DEBUG\n#define AFTER_KERNEL() "
                           "MUST(cudaGetLastError())\n#else\n#define AFTER_KERNEL()\n#endif"}, "launch-check: AFTER_"),
    "throws instead": ({'fprintf(stderr, "bad"); abort();': "throw Error(e);"},),
})  # fmt: skip
def test_a_check_macro_is_itself_changed(bench, edits, expected):
    bench.expect("include/rt.h", HEADER["include/rt.h"], edits, expected, {"src/scale.cu": HOST})


def test_a_launch_s_status_may_be_read_afterwards(bench):
    source = "void f() {\n  CHECK_CUDA(cudaLaunchKernel(k, g, b));\n}\n"
    bench.expect("a.cu", source, {"CHECK_CUDA(": "", "b));": "b);"}, ["launch-check: cudaLaunch"])
    bench.expect("a.cu", source, {"CHECK_CUDA(": "", "b));": "b);\nCHECK_CUDA(cudaGetLastError());"}, [])


@pytest.mark.parametrize("macro", ["GPU_TRY", "NCCLCHECK", "RETURN_IF_ERROR", "gpuErrchk", "checkCudaErrors"])
def test_a_library_s_macro_needs_no_definition(bench, macro):
    source = f"void f(float* x) {{\n  {macro}(cudaFree(x));\n}}\n"
    bench.expect("a.cu", source, {macro: ""}, ["api-check: cudaFree"])
    bench.expect("a.cu", source, {macro: "OTHER_CALL"}, [])


@pytest.mark.parametrize(
    ("line", "setting", "kind"),
    [("lastWord();", "launch_checks", "launch-check"), ("insist(n > 0);", "checks", "refusal")],
)
def test_settings_add_names(bench, line, setting, kind):
    source = f"void f(float* x, int n) {{\n  k<<<1, 1>>>(x);\n  {line}\n  g(x, n);\n}}\n"
    bench.expect("a.cu", source, {line: ""}, [])
    bench.expect("a.cu", source, {line: ""}, [f"{kind}: {line}"], **{setting: (line.partition("(")[0],)})


LAUNCHER = """
struct Launcher {
  template <class K, class... A> auto launch_on(K kernel, A... args) const -> std::enable_if_t<kReady> {
    kernel<<<grid, block>>>(args...);
    %s
  }
};
#define LAUNCH_KERNEL(kernel, ...) Launcher().launch_on(kernel, __VA_ARGS__)
"""


@pytest.mark.parametrize(("inside", "expected"), [(FIRST, []), ("", [LOST])])
def test_a_launch_may_go_through_a_launcher_that_checks(bench, inside, expected):
    beside = {"include/rt.h": HEADER["include/rt.h"] + LAUNCHER % inside}
    edits = {FINISH: "LAUNCH_KERNEL((finish<float>), blocks(n), 128, stream, x, n);", SECOND: ""}
    bench.expect("src/scale.cu", HOST, edits, expected, beside)


def test_a_count_from_the_runtime_is_no_status(bench):
    source = (
        "void go() {\n  int n = nvshmem_n_pes();\n  for (auto s : all) {\n    if (s % n) continue;\n    run(s);\n  }\n}"
    )
    bench.expect("go.cu", source, {"if (s % n)": "if (done(s)) continue;\n    if (s % n)"}, [])


def test_a_wait_may_go_where_the_copy_now_blocks(bench):
    wait = "CHECK_IT(cudaStreamSynchronize(s));"
    copy = "MUST(cudaMemcpyAsync(host, x, 4, cudaMemcpyDeviceToHost, s));"
    source = f'#include "rt.h"\n#define CHECK_IT(x) AFTER_KERNEL()\nvoid get() {{\n  {copy}\n  {wait}\n  use(host);\n}}'
    bench.expect("src/get.cu", source, {wait: "", "Async": "", ", s))": "))"}, [], HEADER)


def test_a_launcher_does_not_check_the_library_call_after_it(bench):
    beside = {"include/rt.h": HEADER["include/rt.h"] + LAUNCHER % FIRST}
    source = f'#include "rt.h"\nvoid go() {{\n  LAUNCH_KERNEL(fill, x);\n  sort_keys(x, stream);\n  {SECOND}\n}}'
    bench.expect("src/go.cu", source, {SECOND: ""}, [LOST], beside)


BOTH = "scale<float><<<n, 32, 0, s>>>(x, n);\n  C10_CUDA_KERNEL_LAUNCH_CHECK();"
CHECKED = f"void run(float* x, int n, cudaStream_t s) {{\n  {BOTH}\n}}\n"
FAR = "#define ACME_LAUNCH_KERNEL(k, g, b, m, s, ...) k<<<g, b, m, s>>>(__VA_ARGS__); CHECK(cudaGetLastError())\n"
LAUNCHERS = """
#define LAUNCH(k, g, b, s, ...) do { k<<<g, b, 0, s>>>(__VA_ARGS__); C10_CUDA_KERNEL_LAUNCH_CHECK(); } while (0)
#define START(k, ...) ([&] { return Starter(#k).go(k, __VA_ARGS__); }())
struct Starter {
  template <class K, class... A> void go(K k, int g, int b, cudaStream_t s, A... a) {
    k<<<g, b, 0, s>>>(a...); after();
  }
  void after() { C10_CUDA_CHECK(cudaGetLastError()); }
};
void finish() { if (auto e = cudaPeekAtLastError(); e != cudaSuccess) throw e; }
"""


@pytest.mark.parametrize(
    "now",
    [
        "LAUNCH(scale<float>, n, 32, s, x, n);",
        "START((scale<float>), n, 32, s, x, n);",
        "Starter().go(scale<float>, n, 32, s, x, n);",
        "ACME_LAUNCH_KERNEL((scale<float>), n, 32, 0, s, x, n);",
        "scale<float><<<n, 32, 0, s>>>(x, n);\n  finish();",
        "scale<float><<<n, 32, 0, s>>>(x, n);\n  STD_CUDA_KERNEL_LAUNCH_CHECK();",
        "scale<float><<<n, 32, 0, s>>>(x, n);\n  AT_CUDA_CHECK(hipGetLastError());",
        "scale<float><<<n, 32, 0, s>>>(x, n);\n  auto e = cudaGetLastError();\n  TORCH_CHECK(e == cudaSuccess, e);",
        "scale<float><<<n, 32, 0, s>>>(x, n);\n  return cudaGetLastError();",
        "C10_CUDA_CHECK(cudaLaunchKernelEx(config(n, s), scale<float>, x, n));",
        "auto k = scale<float>;\n  C10_CUDA_CHECK(cudaLaunchKernelEx(config(n, s), k, x, n));",
        "hipLaunchKernelGGL(scale<float>, n, 32, 0, s, x, n);\n  C10_HIP_KERNEL_LAUNCH_CHECK();",
        "if (n > 0) {\n  scale<float><<<n, 32, 0, s>>>(x, n);\n  C10_CUDA_KERNEL_LAUNCH_CHECK();\n}",
    ],
)
def test_a_launch_check_that_moves_into_a_launcher_or_is_respelled(bench, now):
    source = f'#include "start.cuh"\n{CHECKED}'
    bench.expect("k.cu", source, {BOTH: now}, [], {"lib/start.cuh": LAUNCHERS, "far/away.h": FAR})


@pytest.mark.parametrize(
    "now", ["QUICK(scale<float>, n, 32, s, x, n);", "hipLaunchKernelGGL(scale<float>, n, 32, 0, s, x, n);"]
)
def test_a_launcher_that_checks_nothing_hides_no_loss(bench, now):
    header = "#define QUICK(k, g, b, s, ...) k<<<g, b, 0, s>>>(__VA_ARGS__)\n"
    bench.expect(
        "k.cu", f'#include "start.cuh"\n{CHECKED}', {BOTH: now}, ["launch-check: CHECK"], {"start.cuh": header}
    )


def test_a_helper_is_judged_by_what_it_calls_in_this_review_and_not_in_an_earlier_one(bench):
    check = "CUDA_CHECK(cudaGetLastError());"
    source = f'#include "finish.h"\nvoid go(float* x) {{\n  scale<<<1, 32>>>(x);\n  {check}\n}}\n'
    finish = '#include "poll.h"\ninline void finish() { poll(); }\n'
    for polled, expected in ((check, []), ("", [f"launch-check: {check}"])):
        beside = {"finish.h": finish, "poll.h": f"inline void poll() {{ {polled} }}\n"}
        bench.expect("go.cu", source, {check: "finish();"}, expected, beside)
