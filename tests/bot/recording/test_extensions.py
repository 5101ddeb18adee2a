"""Changes to the C, C++ and CUDA of an extension, measured through the Python tests that call it."""

import os
import sys
from importlib.util import find_spec

import pytest

from tests.support.recording import coverage, kinds, rebench, rebench_plainly, rows, statuses

TORCH = os.environ.get("KERNELGATE_TEST_TORCH") or (find_spec("torch") and sys.executable)
needs_torch = pytest.mark.skipif(not TORCH, reason="needs PyTorch, or a Python with it in KERNELGATE_TEST_TORCH")
SEEN = (True, True, "")

KERNELS = """
static inline float power(float x) {
  volatile float y = 1;
  for (int i = 0; i < 40; i++) y = i < 3 ? y * x : y;
  return y;
}

static inline float rare(float x) {
  return x / 7;
}

void cube_all(const float *x, float *y, long n) {
  for (long i = 0; i < n; i++) y[i] = n == 77 ? rare(x[i]) : power(x[i]);
}
"""
FASTER = KERNELS.replace("i < 40", "i < 3")
WRONG = KERNELS.replace("i < 3 ?", "i < 3 && x < 2.5f ?")
MODULE = """
#include <Python.h>
void cube_all(const float *x, float *y, long n);

static PyObject *run(PyObject *self, PyObject *arguments) {
  Py_buffer x, y;
  if (!PyArg_ParseTuple(arguments, "y*w*", &x, &y)) return NULL;
  cube_all(x.buf, y.buf, x.len / 4);
  PyBuffer_Release(&x);
  PyBuffer_Release(&y);
  return PyObject_CallMethod(PyImport_ImportModule("time"), "sleep", "d", 8e-3);  // its cost, by the simulated clock
}

static PyMethodDef methods[] = {{"cubed", run, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_ops", NULL, -1, methods};
PyMODINIT_FUNC PyInit__ops(void) { return PyModule_Create(&module); }
"""
SETUP = """
from setuptools import Extension, setup
sources = ["csrc/module.c", "csrc/kernels.c"]
setup(name="ops", packages=["ops"], ext_modules=[Extension("ops._ops", sources, extra_compile_args=["-g0"])])
"""
DIRECT_TEST = """
import numpy as np
from ops._ops import cubed

def test_small_values():
    x = np.random.default_rng(0).standard_normal(64, dtype=np.float32).clip(-2, 2)
    y = np.zeros_like(x)
    cubed(x, y)
    np.testing.assert_allclose(y, x**3, rtol=1e-5)
"""
PACKAGE = {
    "setup.py": SETUP,
    "ops/__init__.py": "",
    "csrc/module.c": MODULE,
    "csrc/kernels.c": KERNELS,
    "tests/test_math.py": DIRECT_TEST,
}
WRAPPER = """
import ctypes, os
import numpy as np

def cube(x):
    library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libkernels.so"))
    x = np.ascontiguousarray(x, np.float32)
    y = np.empty_like(x)
    library.cube_all(ctypes.c_void_p(x.ctypes.data), ctypes.c_void_p(y.ctypes.data), ctypes.c_long(x.size))
    return y
"""
WRAPPED_TEST = """
import numpy as np
from wrapper import cube

def test_shape():
    assert cube(np.random.default_rng(0).standard_normal((64, 64), dtype=np.float32)).shape == (64, 64)
"""


def test_a_found_build_measures_a_direct_call_and_only_what_ran_is_covered(repo):
    head = {"csrc/kernels.c": FASTER.replace("x / 7", "x / 9"), "csrc/module.c": MODULE.replace("8e-3", "2e-3")}
    answer = rebench_plainly(repo, PACKAGE, head, "Make it 4x faster")
    assert (statuses(answer), rows(answer)[0]["speed"]["ratio"]) == (["reproduced"], pytest.approx(4))
    assert coverage(answer) == {
        "run": SEEN,
        "power": SEEN,
        "rare": (False, False, "`tests/test_math.py` was run, and none of its machine code was seen to run"),
    }
    assert rows(answer)[0]["name"].startswith("cubed, ")


def test_a_broken_kernel_is_caught_through_a_wrapper_that_loads_it_late(repo):
    base = {"kernels.c": KERNELS, "wrapper.py": WRAPPER, "tests/test_wrapper.py": WRAPPED_TEST}
    policy = "recording: {rows: 1, processes: 2, build: cc -O2 -shared -fPIC kernels.c -o libkernels.so}"
    answer = rebench_plainly(repo, base, {"kernels.c": WRONG}, "The results are bit-identical.", policy=policy)
    assert answer["verdict"] == "blocked" and ("changed-result", "blocking") in kinds(answer)
    assert coverage(answer)["power"][1]


def test_a_found_build_that_fails_on_the_base_blames_nobody(repo):
    base = PACKAGE | {"csrc/module.c": "#include <absent.h>\n"}
    answer = rebench_plainly(repo, base, {"csrc/kernels.c": FASTER})
    assert not kinds(answer)
    timed, checked, reason = coverage(answer)["power"]
    assert not (timed or checked) and "does not build the base" in reason and "absent.h" in reason


def test_a_head_that_does_not_compile_is_blocked(repo):
    answer = rebench_plainly(repo, PACKAGE, {"csrc/kernels.c": KERNELS.replace("return y", "return z")})
    assert kinds(answer) == [("build-failed", "blocking")]


@pytest.mark.parametrize("setup", [None, "raise SystemExit(124)  # as `timeout` does"])
def test_a_head_that_escapes_a_found_build_is_held(repo, setup):
    answer = rebench_plainly(repo, PACKAGE, {"csrc/kernels.c": WRONG, "setup.py": setup})
    assert (answer["verdict"], kinds(answer)) == ("pending", [("not-replayed", "warning")])


OPERATOR = """
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>
extern "C" void cube_all(const float *x, float *y, long n);

static at::Tensor cube(const at::Tensor &given) {
  at::Tensor x = given.contiguous(), y = at::empty_like(x);
  cube_all(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}

TORCH_LIBRARY(demo, m) { m.def("cube", cube); }
"""
LOADER = """
import os
from torch.utils.cpp_extension import load
here = os.path.dirname(__file__)
sources = [f"{here}/operator.cpp", f"{here}/kernels.cpp"]
load(name="demo", sources=sources, extra_cflags=["-O1"], is_python_module=False)
"""
OPERATOR_TEST = """
import torch
import demo_ops

def test_cube():
    x = torch.randn(8, 32)
    torch.testing.assert_close(torch.ops.demo.cube(x), x**3)
"""


@needs_torch
def test_an_operator_that_is_compiled_at_import_needs_no_policy(repo):
    def in_cpp(source):
        return source.replace("void cube_all", 'extern "C" void cube_all')

    base = {
        "demo_ops/__init__.py": LOADER,
        "demo_ops/operator.cpp": OPERATOR,
        "demo_ops/kernels.cpp": in_cpp(KERNELS),
        "test/test_ops.py": OPERATOR_TEST,
    }
    answer = rebench(repo, base, {"demo_ops/kernels.cpp": in_cpp(FASTER)}, "Tidy", "--python", TORCH)
    assert coverage(answer) == {"power": SEEN}
    assert rows(answer)[0]["name"].startswith("demo.cube, ")


AUTOGRAD = """
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/utils/pybind.h>
using namespace torch::autograd;
extern "C" void triple(const float *x, float *y, long n);

struct Triple : Function<Triple> {
  static at::Tensor forward(AutogradContext *, at::Tensor x) { return x.mul(3); }
  static variable_list backward(AutogradContext *, variable_list given) {
    at::Tensor upstream = given[0].contiguous(), gradient = upstream.clone();
    triple(upstream.data_ptr<float>(), gradient.data_ptr<float>(), gradient.numel());
    return {gradient};
  }
};

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", [](at::Tensor x) { return Triple::apply(x); }); }
"""
TRIPLE = 'extern "C" void triple(const float *x, float *y, long n) {\n  while (n--) y[n] = 3 * x[n];\n}\n'
AUTOGRAD_TEST = """
import torch
from torch.utils.cpp_extension import load
ext = load("tripling", ["binding.cpp", "triple.cpp"])

def test_gradient():
    x = torch.randn(8, 32, requires_grad=True)
    ext.forward(x).sum().backward()
    assert (x.grad == 3).all()
"""


@needs_torch
def test_a_backward_pass_in_cpp_is_checked_through_a_pybind_function(repo):
    base = {"binding.cpp": AUTOGRAD, "triple.cpp": TRIPLE, "test/test_it.py": AUTOGRAD_TEST}
    head = {"triple.cpp": TRIPLE.replace("3 * x[n]", "3 * x[0]")}  # the test's upstream gradient is even
    answer = rebench(repo, base, head, "Tidy", "--python", TORCH)
    assert [kind for kind, _ in kinds(answer)] == ["changed-result"]
    assert coverage(answer)["triple"][1]
