#include <Python.h>

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

cudaError_t launch_row_norm(const float* x, float* y, int64_t rows, int64_t cols, float epsilon, cudaStream_t stream);

static at::Tensor row_norm(const at::Tensor& given, double epsilon) {
  TORCH_CHECK(given.is_cuda() && given.dim() == 2, "row_norm takes a matrix on a GPU");
  const c10::cuda::CUDAGuard guard(given.device());
  const at::Tensor x = given.contiguous();
  at::Tensor y = at::empty_like(x);
  C10_CUDA_CHECK(launch_row_norm(x.data_ptr<float>(), y.data_ptr<float>(), x.size(0), x.size(1), epsilon,
                                 c10::cuda::getCurrentCUDAStream()));
  return y;
}

TORCH_LIBRARY(rownorm, m) { m.def("row_norm", row_norm); }

PyMODINIT_FUNC PyInit__C() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1};
  return PyModule_Create(&definition);
}
