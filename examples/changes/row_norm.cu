#include <cstdint>

constexpr int kThreads = 128, kWarp = 32, kRows = kThreads / kWarp;

__device__ float sum_of_squares(const float* row, int64_t cols) {
  float sum = 0;
  for (int64_t i = threadIdx.x % kWarp; i < cols; i += kWarp) sum += row[i] * row[i];
  for (int step = kWarp / 2; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
  return sum;
}

// One warp for each row, so that neighbouring threads read neighbouring elements.
__global__ void row_norm_kernel(const float* x, float* y, int64_t rows, int64_t cols, float epsilon) {
  const int64_t row = int64_t{blockIdx.x} * kRows + threadIdx.x / kWarp;
  if (row >= rows) return;
  const float scale = rsqrtf(sum_of_squares(x + row * cols, cols) / cols + epsilon);
  for (int64_t i = threadIdx.x % kWarp; i < cols; i += kWarp) y[row * cols + i] = x[row * cols + i] * scale;
}

cudaError_t launch_row_norm(const float* x, float* y, int64_t rows, int64_t cols, float epsilon, cudaStream_t stream) {
  row_norm_kernel<<<(rows + kRows - 1) / kRows, kThreads, 0, stream>>>(x, y, rows, cols, epsilon);
  return cudaGetLastError();
}
