// MTTKRP over coordinates that are sorted by the target mode. A warp takes a stretch of nonzeros,
// one column to a lane, and sums each row in registers. So it makes about one atomic add a row.
#include "gpu_coo.hpp"

namespace modeweave::bench {
namespace {

constexpr unsigned kWarpNonzeros = 128;
constexpr unsigned kAllLanes = ~0U;

template <int Order>
__global__ void add_products(const CooPass pass) {
  const unsigned lane = threadIdx.x % 32;
  const unsigned col = lane & ((1U << pass.rank_bits) - 1);
  const unsigned teams = 32 >> pass.rank_bits;
  const std::size_t first =
      (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) / 32 * kWarpNonzeros;
  if (first >= pass.nnz) return;
  const std::size_t end = min(first + kWarpNonzeros, pass.nnz);
  const auto at = [&](std::uint32_t index) { return (std::size_t{index} << pass.rank_bits) + col; };
  std::uint32_t row = __ldg(pass.indices[0] + first);
  double sum = 0;
#pragma unroll 4
  for (std::size_t i = first + (lane >> pass.rank_bits); i < end; i += teams) {
    double product = __ldg(pass.values + i);
#pragma unroll
    for (int k = 1; k < Order; ++k)
      product *= __ldg(pass.factors[k] + at(__ldg(pass.indices[k] + i)));
    if (const std::uint32_t next = __ldg(pass.indices[0] + i); next != row) {
      atomicAdd(pass.out + at(row), sum);
      row = next;
      sum = 0;
    }
    sum += product;
  }
  if (__all_sync(kAllLanes, row == __shfl_sync(kAllLanes, row, 0))) {
    for (unsigned apart = 16; apart >> pass.rank_bits != 0; apart /= 2)
      sum += __shfl_down_sync(kAllLanes, sum, apart);
    if (lane != col) return;
  }
  atomicAdd(pass.out + at(row), sum);
}

}  // namespace

void coo_mttkrp(const CooPass& pass) {
  constexpr unsigned kBlockNonzeros = 256 / 32 * kWarpNonzeros;
  cudaMemsetAsync(pass.out, 0, (pass.rows * sizeof(double)) << pass.rank_bits);
  const auto kernel = pass.order == 3   ? add_products<3>
                      : pass.order == 4 ? add_products<4>
                                        : add_products<5>;
  kernel<<<static_cast<unsigned>((pass.nnz + kBlockNonzeros - 1) / kBlockNonzeros), 256>>>(pass);
}

}  // namespace modeweave::bench
