#include "backends/cpu/kernel_table.hpp"
#include "backends/cpu/products.hpp"
#include "core/simd.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

// Padded rows for each level, in one store.
template <class T>
struct LevelRows {
  LevelRows(const Bitif& tensor, std::size_t rank) : stride(padded_stride<T>(rank)) {
    std::size_t count = 0;
    for (const Level& level : tensor.levels) count += level.rows();
    store = Buffer<T>(count * stride);
    T* next = store.data();
    for (std::size_t l = 0; l < tensor.order(); ++l)
      levels[l] = std::exchange(next, next + tensor.levels[l].rows() * stride);
  }
  LevelRows(const Bitif& tensor, const std::vector<MatrixView<T>>& factors, int threads)
      : LevelRows(tensor, factors[0].cols) {
    for (std::size_t l = 0; l < tensor.order(); ++l)
      pad_rows(factors[tensor.levels[l].mode], tensor.levels[l], levels[l], threads);
  }

  std::size_t stride;
  Buffer<T> store;
  std::array<T*, kMaxOrder> levels{};
};

// A level's term is the product of the levels before it, times that of those after it.
template <class T>
void add_gradients(const Batch& cells, std::size_t order, const T* slopes,
                   const LevelRows<T>& factors, const LevelRows<T>& sums) {
  vectorized(
      [&cells, order, slopes, stride = factors.stride, in = factors.levels, out = sums.levels] {
        constexpr std::size_t kLine = kCacheLine / sizeof(T);
        constexpr std::size_t kAhead = 8;
        for (std::size_t i = 0; i < cells.count; ++i) {
          for (std::size_t column = 0; column < stride; column += kLine) {
            T before[kMaxOrder + 1][kLine];
            T after[kLine];
            std::fill_n(before[0], kLine, slopes[i]);
            std::fill_n(after, kLine, 1);
            for (std::size_t l = 0; l < order; ++l) {
              const std::size_t next =
                  cells.index[l][std::min(i + kAhead, cells.count - 1)] * stride + column;
              __builtin_prefetch(in[l] + next);
              __builtin_prefetch(out[l] + next);
              const T* const row = in[l] + cells.index[l][i] * stride + column;
#pragma omp simd
              for (std::size_t r = 0; r < kLine; ++r) before[l + 1][r] = before[l][r] * row[r];
            }
            for (std::size_t l = order; l-- > 0;) {
              const std::size_t place = cells.index[l][i] * stride + column;
              const T* const row = in[l] + place;
              T* const sum = out[l] + place;
#pragma omp simd
              for (std::size_t r = 0; r < kLine; ++r) {
                sum[r] += before[l][r] * after[r];
                after[r] *= row[r];
              }
            }
          }
        }
      });
}

}  // namespace

template <class T>
Matrix<T> cpu_cell_values(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                          int threads) {
  const LevelRows<T> rows(tensor, factors, threads);
  const std::vector<std::uint64_t> starts = tensor.entry_offsets();
  Matrix<T> values(tensor.nnz, 1);
  parallel_chunks(tensor.blocks(), 32, threads, [&](auto, auto begin, auto end) {
    alignas(kCacheLine) T own[kBlockRoom];
    for (std::size_t block = begin; block < end; ++block) {
      kernels_for<T>().model_values(tensor.block_data(block), tensor.order(), rows.levels.data(),
                                    rows.stride, own);
      std::copy_n(own, starts[block + 1] - starts[block], values.data() + starts[block]);
    }
  });
  return values;
}

template <class T>
std::vector<Matrix<T>> cpu_factor_gradients(const Bitif& tensor,
                                            const std::vector<MatrixView<T>>& factors,
                                            const T* slopes, int threads) {
  const LevelRows<T> rows(tensor, factors, threads);
  const std::vector<std::uint64_t> starts = tensor.entry_offsets();
  // Each share has its own sums, which must cost less than its cells do.
  const std::size_t shares =
      std::clamp<std::size_t>(tensor.nnz * rows.stride / (2 * rows.store.size() + (1 << 16)), 1,
                              static_cast<std::size_t>(threads));
  std::vector<LevelRows<T>> sums;
  sums.reserve(shares);
  while (sums.size() < shares) sums.emplace_back(tensor, factors[0].cols);
  parallel_for(shares, threads, [&](std::size_t share, std::size_t /*worker*/) {
    LevelRows<T>& own = sums[share];
    std::ranges::fill(own.store, T{0});
    Batch cells;
    for (std::size_t block = tensor.blocks() * share / shares;
         block < tensor.blocks() * (share + 1) / shares; ++block) {
      kernels().decode(tensor.block_data(block), tensor.order(), cells);
      add_gradients(cells, tensor.order(), slopes + starts[block], rows, own);
    }
  });
  for (; sums.size() > 1; sums.pop_back())
    std::ranges::transform(sums[0].store, sums.back().store, sums[0].store.begin(), std::plus{});
  std::vector<Matrix<T>> gradients(tensor.order());
  for (std::size_t l = 0; l < tensor.order(); ++l)
    gradients[tensor.levels[l].mode] =
        unpad_rows(sums[0].levels[l], factors[0].cols, tensor.levels[l], threads);
  return gradients;
}

#define MODEWEAVE_INSTANTIATE(T)                                                            \
  template Matrix<T> cpu_cell_values(const Bitif&, const std::vector<MatrixView<T>>&, int); \
  template std::vector<Matrix<T>> cpu_factor_gradients(                                     \
      const Bitif&, const std::vector<MatrixView<T>>&, const T*, int);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
