#include "cpu/fiber_batches.hpp"

#include <algorithm>
#include <map>

#include "core/simd.hpp"
#include "core/threads.hpp"
#include "cpu/kernel_table.hpp"

namespace modeweave::detail {
namespace {

// A batch this size keeps its fibers within a 1 MB cache.
constexpr std::size_t kCachedBatch = 8192;
// Larger batches decode fewer blocks twice, but none is planned past this or a share of the tensor.
constexpr std::size_t kLargeBatch = 8 * kCachedBatch;

// Where a block lies along the leading level.
struct Reach {
  Index low;
  Index high;
  Index sample;
  std::size_t nonzeros;
};

class GroupCutter {
 public:
  GroupCutter(const FiberBatch& group, const std::vector<Reach>& reaches, std::size_t lead)
      : group_(group), reaches_(reaches), lead_(lead) {
    for (const std::size_t block : group.blocks) {
      samples_.push_back(reaches[block].sample);
      nonzeros_ += reaches[block].nonzeros;
    }
    std::ranges::sort(samples_);
  }

  void add_batches(std::size_t largest, std::vector<FiberBatch>& batches) const {
    const std::size_t fewest = ceil_div(nonzeros_, largest);
    std::size_t count = std::max(fewest, ceil_div(nonzeros_, kCachedBatch));
    while (count > fewest && visits(starts(count)) > group_.blocks.size() * 3 / 2) {
      count = std::max(fewest, count / 2);
    }
    const std::vector<Index> cuts = starts(count);
    const std::size_t first = batches.size();
    for (std::size_t i = 0; i < cuts.size(); ++i) {
      FiberBatch& batch = batches.emplace_back(FiberBatch{{}, 0, group_.low, group_.high});
      batch.low[lead_] = cuts[i];
      if (i + 1 < cuts.size()) batch.high[lead_] = cuts[i + 1] - 1;
    }
    for (const std::size_t block : group_.blocks) {
      const std::size_t last = range_of(cuts, reaches_[block].high);
      for (std::size_t i = range_of(cuts, reaches_[block].low); i <= last; ++i) {
        batches[first + i].blocks.push_back(block);
      }
      batches[first + range_of(cuts, reaches_[block].sample)].nonzeros += reaches_[block].nonzeros;
    }
  }

 private:
  static std::size_t range_of(const std::vector<Index>& cuts, Index row) {
    return static_cast<std::size_t>(std::ranges::upper_bound(cuts, row) - cuts.begin()) - 1;
  }

  // Where about `count` ranges with equal shares of the samples begin.
  [[nodiscard]] std::vector<Index> starts(std::size_t count) const {
    std::vector<Index> cuts = {group_.low[lead_]};
    for (std::size_t i = 1; i < count; ++i) {
      const Index row = samples_[i * samples_.size() / count];
      if (row > cuts.back()) cuts.push_back(row);
    }
    return cuts;
  }

  [[nodiscard]] std::size_t visits(const std::vector<Index>& cuts) const {
    std::size_t total = 0;
    for (const std::size_t block : group_.blocks) {
      total += range_of(cuts, reaches_[block].high) - range_of(cuts, reaches_[block].low) + 1;
    }
    return total;
  }

  const FiberBatch& group_;
  const std::vector<Reach>& reaches_;
  std::size_t lead_;
  std::vector<Index> samples_;
  std::size_t nonzeros_ = 0;
};

}  // namespace

std::vector<FiberBatch> plan_fiber_batches(const Bitif& tensor, std::size_t along, int threads) {
  const std::size_t lead = leading_level(along);
  const KernelTable& table = kernels();
  std::vector<Reach> reaches(tensor.blocks());
  parallel_chunks(tensor.blocks(), 128, threads, [&](auto, auto begin, auto end) {
    Index rows[kBlockRoom];
    for (std::size_t b = begin; b < end; ++b) {
      const std::size_t count =
          table.distinct_indices(tensor.block_data(b), tensor.order(), lead, rows);
      const auto [low, high] = vectorized([&rows, count] {
        std::pair<Index, Index> ends = {rows[0], rows[0]};
        for (std::size_t i = 0; i < count; ++i)
          ends = {std::min(ends.first, rows[i]), std::max(ends.second, rows[i])};
        return ends;
      });
      reaches[b] = {low, high, rows[0], tensor.block(b).count()};
    }
  });

  std::map<std::array<Index, kMaxOrder>, FiberBatch> groups;
  for (std::size_t b = 0; b < tensor.blocks(); ++b) {
    const BlockReader block = tensor.block(b);
    FiberBatch box;
    for (std::size_t l = 0; l < tensor.order(); ++l) {
      if (l == along) continue;
      const Level& level = tensor.levels[l];
      const std::size_t stripe = level.stripe_of(block.level(l).first);
      box.low[l] = level.stripe_starts[stripe];
      box.high[l] = level.stripe_starts[stripe + 1] - 1;
    }
    groups.try_emplace(box.low, box).first->second.blocks.push_back(b);
  }

  const std::size_t share = ceil_div(tensor.nnz, static_cast<std::size_t>(threads));
  const std::size_t largest = std::max({kCachedBatch, std::min(kLargeBatch, share), share / 8});
  std::vector<FiberBatch> batches;
  for (const auto& [corner, group] : groups) {
    GroupCutter(group, reaches, lead).add_batches(largest, batches);
  }
  return batches;
}

}  // namespace modeweave::detail
