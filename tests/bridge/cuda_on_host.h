// Enough of CUDA to run a kernel on the host: one thread per CUDA thread, and one block at a time.
#include <barrier>
#include <thread>
#include <vector>

#define __device__
#define __global__
#define __shared__
#define __launch_bounds__(threads)

struct Index { unsigned x, y; };
static thread_local Index threadIdx, blockIdx;
static Index blockDim, gridDim;
static std::barrier<>* block_barrier;
static void __syncthreads() { block_barrier->arrive_and_wait(); }

#include "kernel.cu"

Complex<double> shared_nodes[1 << 14];

template <class C, class Kernel> static void run(Kernel kernel, void** arrays, const long long* numbers) {
  gridDim = {unsigned(numbers[0]), 1};
  blockDim = {unsigned(numbers[1]), unsigned(numbers[2])};
  std::barrier<> barrier(blockDim.x * blockDim.y);
  block_barrier = &barrier;
  std::vector<std::jthread> threads;
  for (unsigned thread = 0; thread < blockDim.x * blockDim.y; ++thread)
    threads.emplace_back([=] {
      threadIdx = {thread % blockDim.x, thread / blockDim.x};
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
        kernel((int*)arrays[0], (Pair*)arrays[1], (Pair*)arrays[2], (C*)arrays[3], (int*)arrays[4],
               (C*)arrays[5], (C*)arrays[6], (C*)arrays[7],
               numbers[3], numbers[4], numbers[5], numbers[6], numbers[7]);
        __syncthreads();
      }
    });
}

extern "C" void launch(int itemsize, void** arrays, const long long* numbers) {
  if (itemsize == 8) run<Complex<float>>(evaluate_complex64, arrays, numbers);
  else run<Complex<double>>(evaluate_complex128, arrays, numbers);
}
