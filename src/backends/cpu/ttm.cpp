#include <numeric>

#include "backends/cpu/fiber_table.hpp"
#include "backends/cpu/products.hpp"
#include "core/errors.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

void write_coords(const Bitif& tensor, std::size_t mode, const FiberTable& table,
                  std::int64_t* coords) {
  const std::size_t width = tensor.order() - 1;
  Index rows[kBlockCapacity];
  for (std::size_t first = 0; first < table.size(); first += kBlockCapacity) {
    const std::size_t count = std::min(kBlockCapacity, table.size() - first);
    for (std::size_t l = 0; l < tensor.order(); ++l) {
      const Level& level = tensor.levels[l];
      if (level.mode == mode) continue;
      table.rows(l, first, count, rows);
      std::int64_t* column = coords + first * width + level.mode - (level.mode > mode ? 1 : 0);
      for (std::size_t i = 0; i < count; ++i) column[i * width] = level.index_of(rows[i]);
    }
  }
}

}  // namespace

template <class T>
SemiSparseTensor<T> cpu_ttm(const Bitif& tensor, MatrixView<T> matrix, std::size_t mode,
                            int threads) {
  const std::size_t along = tensor.level_of(mode);
  const std::vector<FiberBatch> batches = plan_fiber_batches(tensor, along, threads);
  std::vector<FiberTable> tables(static_cast<std::size_t>(threads), FiberTable(tensor, along));

  // Counting first costs less than copying the result, and lets one that is too large be refused.
  std::vector<std::size_t> fibers_before(batches.size() + 1);
  parallel_for(batches.size(), threads, [&](std::size_t b, std::size_t worker) {
    tables[worker].scan(batches[b], [](const Batch&, const Index*) {});
    fibers_before[b + 1] = tables[worker].size();
  });
  std::partial_sum(fibers_before.begin(), fibers_before.end(), fibers_before.begin());
  const std::size_t fibers = fibers_before.back();
  const Level& level = tensor.levels[along];
  const std::size_t stride = padded_stride<T>(matrix.rows);
  require_memory(
      static_cast<double>(fibers + level.rows()) *
          static_cast<double>(stride * sizeof(T) + tensor.order() * sizeof(std::int64_t)),
      concat(fibers, " fibers of length ", matrix.rows));

  SemiSparseTensor<T> result{
      tensor.shape, mode, {fibers, tensor.order() - 1}, {fibers, matrix.rows}};
  result.shape[mode] = static_cast<Index>(matrix.rows);
  Buffer<T> padded = make_row_store<T>(level.rows() * stride);
  pad_rows(matrix.transposed(), level, padded.data(), threads);
  const auto add_rows = kernels_for<T>().add_rows;
  std::vector<Buffer<T>> padded_sums(tables.size());
  parallel_for(batches.size(), threads, [&](std::size_t b, std::size_t worker) {
    const std::size_t first = fibers_before[b];
    const std::size_t count = fibers_before[b + 1] - first;
    const bool in_place = stride == matrix.rows;
    if (!in_place) padded_sums[worker].resize(count * stride);
    T* const values = result.values.data() + first * matrix.rows;
    T* const sums = in_place ? values : padded_sums[worker].data();
    std::fill_n(sums, count * stride, T{0});
    tables[worker].scan(batches[b], [&](const Batch& nonzeros, const Index* numbers) {
      add_rows(nonzeros.count, nonzeros.value, nonzeros.index[along], padded.data(), numbers, sums,
               stride);
    });
    for (std::size_t f = 0; !in_place && f < count; ++f) {
      std::copy_n(sums + f * stride, matrix.rows, values + f * matrix.rows);
    }
    write_coords(tensor, mode, tables[worker], result.coords.data() + first * result.coords.cols());
  });
  return result;
}

template SemiSparseTensor<float> cpu_ttm(const Bitif&, MatrixView<float>, std::size_t, int);
template SemiSparseTensor<double> cpu_ttm(const Bitif&, MatrixView<double>, std::size_t, int);

}  // namespace modeweave::detail
