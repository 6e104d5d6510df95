#include "core/threads.hpp"
#include "cpu/fiber_batches.hpp"
#include "cpu/products.hpp"

namespace modeweave::detail {
namespace {

Bitif without_level(const Bitif& tensor, std::size_t along, DType dtype) {
  const std::size_t mode = tensor.levels[along].mode;
  Bitif result;
  result.dtype = dtype;
  result.traversal =
      tensor.traversal == Traversal::tiled ? Traversal::tiled : Traversal::lexicographic;
  result.shape = tensor.shape;
  result.shape.erase(result.shape.begin() + static_cast<std::ptrdiff_t>(mode));
  result.levels = tensor.levels;
  result.levels.erase(result.levels.begin() + static_cast<std::ptrdiff_t>(along));
  for (Level& level : result.levels) level.mode -= level.mode > mode ? 1 : 0;
  return result;
}

template <std::size_t Words>
void encode_fibers(std::span<const Record<Words>> fibers, const FiberKeys& keys,
                   const FiberBatch& batch, std::size_t along, const Bitif& result, BlockRun& run) {
  Batch out;
  for (std::size_t first = 0; first < fibers.size(); first += kBlockCapacity) {
    out.count = std::min(kBlockCapacity, fibers.size() - first);
    const auto block = fibers.subspan(first, out.count);
    for (std::size_t l = 0; l < result.order(); ++l) {
      const std::size_t source = l < along ? l : l + 1;
      keys.field(source).get(block, batch.low[source], out.index[l]);
    }
    for (std::size_t i = 0; i < block.size(); ++i) out.value[i] = block[i].value;
    run.append(out, result.order(), result.dtype);
  }
}

}  // namespace

template <class T>
Bitif cpu_ttv(const Bitif& tensor, std::span<const T> vector, std::size_t mode, int threads) {
  const std::size_t along = tensor.level_of(mode);
  const Level& level = tensor.levels[along];
  Buffer<double> weights(level.rows());
  for (std::size_t row = 0; row < weights.size(); ++row) weights[row] = vector[level.index_of(row)];

  Bitif result = without_level(tensor, along, sizeof(T) == 4 ? DType::float32 : DType::float64);
  const KernelTable& table = kernels();
  const std::vector<FiberBatch> batches = plan_fiber_batches(tensor, along, threads);
  std::vector<FiberSorter> sorters(static_cast<std::size_t>(threads));
  std::vector<BlockRun> runs(batches.size());
  parallel_for(batches.size(), threads, [&](std::size_t b, std::size_t worker) {
    const FiberKeys keys(tensor, batches[b], along, false);
    with_key_words(keys.layout().words(), [&]<std::size_t Words>() {
      const auto terms = sorters[worker].sorted<Words>(keys, table, weights.data());
      encode_fibers<Words>(terms.first(sum_equal_keys(terms)), keys, batches[b], along, result,
                           runs[b]);
    });
  });
  result.set_blocks(runs, threads);
  return result;
}

template Bitif cpu_ttv(const Bitif&, std::span<const float>, std::size_t, int);
template Bitif cpu_ttv(const Bitif&, std::span<const double>, std::size_t, int);

}  // namespace modeweave::detail
