#include "backends/cpu/fiber_table.hpp"
#include "backends/cpu/products.hpp"
#include "core/threads.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

Bitif without_level(const Bitif& tensor, std::size_t along, DType dtype) {
  const std::size_t mode = tensor.levels[along].mode;
  Bitif result;
  result.dtype = dtype;
  result.traversal = Traversal::tiled;
  result.shape = tensor.shape;
  result.shape.erase(result.shape.begin() + static_cast<std::ptrdiff_t>(mode));
  result.levels = tensor.levels;
  result.levels.erase(result.levels.begin() + static_cast<std::ptrdiff_t>(along));
  for (Level& level : result.levels) level.mode -= level.mode > mode ? 1 : 0;
  return result;
}

// Leaves each fiber's sum in `sums`, which may be longer.
void sum_fibers(const FiberBatch& batch, std::size_t along, const double* weights,
                FiberTable& table, Buffer<double>& sums) {
  std::size_t cleared = 0;
  table.scan(batch, [&](const Batch& nonzeros, const Index* fibers) {
    if (sums.size() < table.size()) sums.resize(2 * std::max(table.size(), batch.nonzeros));
    double* const out = sums.data();
    std::fill(out + std::exchange(cleared, table.size()), out + table.size(), 0.0);
    const Index* rows = nonzeros.index[along];
    for (std::size_t i = 0, count = nonzeros.count; i < count; ++i) {
      out[fibers[i]] += nonzeros.value[i] * weights[rows[i]];
    }
  });
}

void encode_fibers(const FiberTable& table, const double* sums, std::size_t along,
                   const Bitif& result, BlockRun& run) {
  Batch block;
  LevelArrays rows{};
  run.reserve(table.size(), result.order());
  for (std::size_t first = 0; first < table.size(); first += kBlockCapacity) {
    const std::size_t count = std::min(kBlockCapacity, table.size() - first);
    for (std::size_t l = 0; l < result.order(); ++l) {
      table.rows(l < along ? l : l + 1, first, count, block.index[l]);
      rows[l] = block.index[l];
    }
    run.append(rows, result.order(), {sums + first, count}, result.dtype);
  }
}

}  // namespace

template <class T>
Bitif cpu_ttv(const Bitif& tensor, std::span<const T> vector, std::size_t mode, int threads) {
  const std::size_t along = tensor.level_of(mode);
  const Buffer<double> weights = weights_by_row(vector, tensor.levels[along]);

  Bitif result = without_level(tensor, along, sizeof(T) == 4 ? DType::float32 : DType::float64);
  const std::vector<FiberBatch> batches = plan_fiber_batches(tensor, along, threads);
  std::vector<FiberTable> tables(static_cast<std::size_t>(threads), FiberTable(tensor, along));
  std::vector<Buffer<double>> sums(tables.size());
  std::vector<BlockRun> runs(batches.size());
  parallel_for(batches.size(), threads, [&](std::size_t b, std::size_t worker) {
    sum_fibers(batches[b], along, weights.data(), tables[worker], sums[worker]);
    encode_fibers(tables[worker], sums[worker].data(), along, result, runs[b]);
  });
  result.set_blocks(runs, threads);
  return result;
}

template Bitif cpu_ttv(const Bitif&, std::span<const float>, std::size_t, int);
template Bitif cpu_ttv(const Bitif&, std::span<const double>, std::size_t, int);

}  // namespace modeweave::detail
