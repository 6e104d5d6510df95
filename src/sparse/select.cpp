#include "sparse/select.hpp"

#include <cmath>
#include <random>

#include "core/random.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {

Bitif select(const Bitif& tensor, int threads, const Selector& selector) {
  constexpr std::size_t kGrain = 32;
  std::vector<BlockRun> runs(ceil_div(tensor.blocks(), kGrain));
  parallel_chunks(tensor.blocks(), kGrain, threads, [&](auto chunk, auto begin, auto end) {
    Batch entries;
    Batch rows;
    bool keep[kBlockCapacity];
    for (std::size_t block = begin; block < end; ++block) {
      tensor.read_entries(block, entries);
      selector(entries, keep);
      tensor.block(block).decode(rows);
      Index kept[kBlockRoom];
      std::size_t count = 0;
      for (std::size_t i = 0; i < entries.count; ++i) {
        kept[count] = static_cast<Index>(i);
        count += keep[i] ? 1 : 0;
      }
      for (std::size_t l = 0; l < tensor.order(); ++l) {
        for (std::size_t i = 0; i < count; ++i) rows.index[l][i] = rows.index[l][kept[i]];
      }
      for (std::size_t i = 0; i < count; ++i) rows.value[i] = entries.value[kept[i]];
      rows.count = count;
      if (rows.count != 0) runs[chunk].append(rows, tensor.order(), DType::float64);
    }
  });
  Bitif part;
  part.shape = tensor.shape;
  part.traversal = tensor.traversal;
  part.levels = tensor.levels;
  part.set_blocks(runs, threads);
  return part;
}

std::uint64_t cell_hash(const Batch& entries, std::size_t order, std::size_t entry,
                        std::uint64_t seed) {
  for (std::size_t mode = 0; mode < order; ++mode) seed = mix(seed) + entries.index[mode][entry];
  return mix(seed);
}

// `belongs(value, hash, held)` says whether a cell goes to that side, and may change its value.
template <class Belongs>
static SplitTensor divide(const Bitif& tensor, std::uint64_t seed, int threads,
                          const Belongs& belongs) {
  const auto side = [&](bool held) {
    return select(tensor, threads, [&](Batch& entries, bool* keep) {
      // cell_hash, for many cells at once.
      std::uint64_t hashes[kBlockCapacity];
      vectorized([&, count = entries.count] {
        std::fill_n(hashes, count, mix(seed));
        for (std::size_t mode = 0; mode < tensor.order(); ++mode) {
          for (std::size_t i = 0; i < count; ++i)
            hashes[i] = mix(hashes[i] + entries.index[mode][i]);
        }
      });
      for (std::size_t i = 0; i < entries.count; ++i)
        keep[i] = belongs(entries.value[i], hashes[i], held);
    });
  };
  return {side(false), side(true)};
}

SplitTensor hold_out(const Bitif& tensor, double share, std::uint64_t seed, int threads) {
  return divide(tensor, seed, threads, [=](double, std::uint64_t hash, bool held) {
    return (uniform(hash) < share) == held;
  });
}

SplitTensor hold_out_events(const Bitif& tensor, double share, std::uint64_t seed, int threads) {
  return divide(tensor, seed, threads, [=](double& value, std::uint64_t hash, bool held) {
    const double events = std::clamp(std::ceil(value), 0.0, 1e9);
    std::minstd_rand source(hash);
    const int drawn = std::binomial_distribution(static_cast<int>(events), share)(source);
    const double part = drawn == 0 ? 0 : value / events * drawn;
    value = held ? part : value - part;
    return value != 0;
  });
}

}  // namespace modeweave::detail
