// The only file that nvcc compiles.
#include "backends/cuda/driver.hpp"

namespace modeweave::detail::cuda {
namespace {

struct DeviceBlock {
  std::size_t index;

  template <class Body>
  __device__ __forceinline__ void each(const Body& body) const {
    body(threadIdx.x);
    __syncthreads();
  }
};

template <class K, class N>
__global__ void __launch_bounds__(K::kThreads) run_kernel(const __grid_constant__ K kernel) {
  __shared__ typename K::template Shared<N> shared;
  DeviceBlock block{blockIdx.x};
  kernel.template run<N>(block, shared);
}

template <class K>
struct Launcher {
  cudaStream_t stream;
  const K& kernel;

  template <class N>
  void operator()() const {
    run_kernel<K, N><<<static_cast<unsigned>(kernel.blocks()), K::kThreads, 0, stream>>>(kernel);
  }
};

}  // namespace

cudaError_t launch_kernel(cudaStream_t stream, const Kernel& kernel) {
  std::visit(
      [&]<class K>(const K& chosen) { with_number_type(chosen, Launcher<K>{stream, chosen}); },
      kernel);
  return cudaGetLastError();
}

}  // namespace modeweave::detail::cuda
