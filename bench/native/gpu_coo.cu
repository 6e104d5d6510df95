// MTTKRP over coordinates, with one thread for each nonzero and column, and one atomic add each.
#include "gpu_coo.hpp"

namespace modeweave::bench {
namespace {

template <int Order>
__global__ void add_products(const CooPass pass) {
  const std::size_t item = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::size_t i = item >> pass.rank_bits;
  const unsigned col = item & ((1U << pass.rank_bits) - 1);
  if (i >= pass.nnz) return;
  const auto at = [&](int k) { return (std::size_t{pass.indices[k][i]} << pass.rank_bits) + col; };
  double product = pass.values[i];
#pragma unroll
  for (int k = 1; k < Order; ++k) product *= __ldg(pass.factors[k] + at(k));
  atomicAdd(pass.out + at(0), product);
}

}  // namespace

void coo_mttkrp(const CooPass& pass) {
  cudaMemsetAsync(pass.out, 0, (pass.rows * sizeof(double)) << pass.rank_bits);
  const auto kernel = pass.order == 3   ? add_products<3>
                      : pass.order == 4 ? add_products<4>
                                        : add_products<5>;
  kernel<<<static_cast<unsigned>(((pass.nnz << pass.rank_bits) + 255) / 256), 256>>>(pass);
}

}  // namespace modeweave::bench
