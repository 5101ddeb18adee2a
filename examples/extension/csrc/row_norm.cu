#include <cstdint>

constexpr int kThreads = 128;

__device__ float sum_of_squares(const float* row, int64_t cols) {
  float sum = 0;
  for (int64_t i = 0; i < cols; ++i) sum += row[i] * row[i];
  return sum;
}

// One thread for each row.
__global__ void row_norm_kernel(const float* x, float* y, int64_t rows, int64_t cols, float epsilon) {
  const int64_t row = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (row >= rows) return;
  const float scale = rsqrtf(sum_of_squares(x + row * cols, cols) / cols + epsilon);
  for (int64_t i = 0; i < cols; ++i) y[row * cols + i] = x[row * cols + i] * scale;
}

cudaError_t launch_row_norm(const float* x, float* y, int64_t rows, int64_t cols, float epsilon, cudaStream_t stream) {
  row_norm_kernel<<<(rows + kThreads - 1) / kThreads, kThreads, 0, stream>>>(x, y, rows, cols, epsilon);
  return cudaGetLastError();
}
