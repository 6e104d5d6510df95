#include <numeric>

#include "backends/cpu/fibers/contraction.hpp"
#include "backends/cpu/kernel_table.hpp"
#include "backends/cpu/products.hpp"
#include "core/errors.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

// `indices` has each level's index by row, unless rows are indices.
void write_coords(const Bitif& tensor, std::size_t mode, const std::vector<Buffer<Index>>& indices,
                  const Fibers& fibers, std::int64_t* coords) {
  const std::size_t width = fibers.key.size;
  alignas(64) Index rows[kBlockCapacity];
  for (std::size_t first = 0; first < fibers.count; first += kBlockCapacity) {
    const std::size_t count = std::min(kBlockCapacity, fibers.count - first);
    for (std::size_t field = 0; field < width; ++field) {
      const std::size_t l = fibers.key.fields[field].level;
      const std::size_t own = tensor.levels[l].mode;
      fibers.rows(field, first, count, rows);
      const Index* const index = indices[l].data();
      std::int64_t* const column = coords + first * width + own - (own > mode ? 1 : 0);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < count; ++i)
        column[i * width] = index != nullptr ? index[rows[i]] : rows[i];
    }
  }
}

// Fibers are mostly numbered as they appear, so each row is cleared just before its first use.
template <class T>
void sum_rows(const Fibers& fibers, const T* matrix, std::size_t stride, T* sums) {
  constexpr std::size_t kStep = 64;
  const auto add_rows = kernels_for<T>().add_rows;
  for (std::size_t first = 0, cleared = 0; first < fibers.nonzeros; first += kStep) {
    const std::size_t count = std::min(kStep, fibers.nonzeros - first);
    const std::size_t reached = vectorized([count, numbers = fibers.numbers + first] {
      Index last = 0;
      for (std::size_t i = 0; i < count; ++i) last = std::max(last, numbers[i]);
      return std::size_t{last} + 1;
    });
    if (reached > cleared)
      std::fill(sums + std::exchange(cleared, reached) * stride, sums + reached * stride, T{0});
    add_rows(count, fibers.values + first, fibers.summed_rows + first, matrix,
             fibers.numbers + first, sums, stride);
  }
}

}  // namespace

template <class T>
SemiSparseTensor<T> cpu_ttm(const Bitif& tensor, MatrixView<T> matrix, std::size_t mode,
                            int threads) {
  const Contraction contraction(tensor, {&mode, 1}, threads);
  // Counting first costs less than copying the result, and lets one that is too large be refused.
  std::vector<std::size_t> fibers_before(contraction.tasks() + 1);
  contraction.for_each_task(Payload::none, {}, [&](std::size_t task, FiberWalk& walk) {
    walk.run(task, [&](const Fibers& fibers) { fibers_before[task + 1] += fibers.count; });
  });
  std::partial_sum(fibers_before.begin(), fibers_before.end(), fibers_before.begin());
  const std::size_t total = fibers_before.back();
  const Level& level = tensor.levels[tensor.level_of(mode)];
  const std::size_t stride = padded_stride<T>(matrix.rows);
  require_memory(
      static_cast<double>(total + level.rows()) *
          static_cast<double>(stride * sizeof(T) + tensor.order() * sizeof(std::int64_t)),
      concat(total, " fibers of length ", matrix.rows));

  SemiSparseTensor<T> result{tensor.shape, mode, {total, tensor.order() - 1}, {total, matrix.rows}};
  result.shape[mode] = static_cast<Index>(matrix.rows);
  Buffer<T> padded = make_row_store<T>(level.rows() * stride);
  pad_rows(matrix.transposed(), level, padded.data(), threads);
  std::vector<Buffer<Index>> indices(tensor.order());
  std::ranges::transform(tensor.levels, indices.begin(), &Level::indices);
  contraction.for_each_task(Payload::cell, {}, [&](std::size_t task, FiberWalk& walk) {
    std::size_t first = fibers_before[task];
    Buffer<T> padded_sums;
    walk.run(task, [&](const Fibers& fibers) {
      T* const values = result.values.data() + first * matrix.rows;
      const bool in_place = stride == matrix.rows;
      if (!in_place) padded_sums.resize(fibers.count * stride);
      sum_rows(fibers, padded.data(), stride, in_place ? values : padded_sums.data());
      for (std::size_t f = 0; !in_place && f < fibers.count; ++f)
        std::copy_n(&padded_sums[f * stride], matrix.rows, values + f * matrix.rows);
      write_coords(tensor, mode, indices, fibers,
                   result.coords.data() + first * result.coords.cols());
      first += fibers.count;
    });
  });
  return result;
}

template SemiSparseTensor<float> cpu_ttm(const Bitif&, MatrixView<float>, std::size_t, int);
template SemiSparseTensor<double> cpu_ttm(const Bitif&, MatrixView<double>, std::size_t, int);

}  // namespace modeweave::detail
