#include "backends/cpu/fiber_batches.hpp"

#include <algorithm>
#include <map>

#include "backends/cpu/kernel_table.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

// A batch this size keeps its fibers within a 1 MB cache.
constexpr std::size_t kCachedBatch = 8192;
// Larger batches decode fewer blocks twice, but none is planned past this or a share of the tensor.
constexpr std::size_t kLargeBatch = 8 * kCachedBatch;

// The positions that a block covers.
struct Reach {
  Index low;
  Index high;
  Index sample;
  std::size_t nonzeros;
};

class GroupCutter {
 public:
  GroupCutter(const FiberBatch& group, const std::vector<Reach>& reaches, const Lead& lead)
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
      batch.first_position = cuts[i];
      batch.last_position = i + 1 < cuts.size() ? cuts[i + 1] - 1 : position_of(group_.high);
      batch.low[lead_.coarse] = batch.first_position >> lead_.fine_bits;
      batch.high[lead_.coarse] = batch.last_position >> lead_.fine_bits;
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
  [[nodiscard]] Index position_of(const std::array<Index, kMaxOrder>& rows) const {
    return lead_.position(rows[lead_.coarse], rows[lead_.fine]);
  }

  static std::size_t range_of(const std::vector<Index>& cuts, Index position) {
    return static_cast<std::size_t>(std::ranges::upper_bound(cuts, position) - cuts.begin()) - 1;
  }

  // Where about `count` ranges with equal shares of the samples begin.
  [[nodiscard]] std::vector<Index> starts(std::size_t count) const {
    std::vector<Index> cuts = {position_of(group_.low)};
    for (std::size_t i = 1; i < count; ++i) {
      const Index position = samples_[i * samples_.size() / count];
      if (position > cuts.back()) cuts.push_back(position);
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
  const Lead& lead_;
  std::vector<Index> samples_;
  std::size_t nonzeros_ = 0;
};

Reach reach_of(const Bitif& tensor, std::size_t block, const Lead& lead, const KernelTable& table) {
  const auto ends_of = [&](std::size_t level) {
    alignas(64) Index rows[kBlockRoom];
    const std::size_t count =
        table.distinct_indices(tensor.block_data(block), tensor.order(), level, rows);
    return vectorized([&rows, count] {
      Index low = rows[0];
      Index high = low;
      for (std::size_t i = 0; i < count; ++i) {
        low = std::min(low, rows[i]);
        high = std::max(high, rows[i]);
      }
      return Reach{low, high, rows[0], 0};
    });
  };
  const Reach coarse = ends_of(lead.coarse);
  const Reach fine = lead.fine_bits == 0 ? Reach{} : ends_of(lead.fine);
  return {lead.position(coarse.low, fine.low), lead.position(coarse.high, fine.high),
          lead.position(coarse.sample, fine.sample), tensor.block(block).count()};
}

}  // namespace

Lead::Lead(const Bitif& tensor, std::size_t along) : coarse(along == 0 ? 1 : 0), fine(coarse) {
  const std::size_t next = along < 2 ? 2 : 1;
  const std::uint64_t rows = tensor.levels[coarse].rows();
  if (next == tensor.order() || tensor.nnz <= rows * kCachedBatch) return;
  const unsigned bits = bits_for(tensor.levels[next].rows());
  if (bits_for(rows) + bits >= 32) return;
  fine = next;
  fine_bits = bits;
}

std::vector<FiberBatch> plan_fiber_batches(const Bitif& tensor, std::size_t along, int threads) {
  const Lead lead(tensor, along);
  const KernelTable& table = kernels();
  std::vector<Reach> reaches(tensor.blocks());
  parallel_chunks(tensor.blocks(), 128, threads, [&](auto, auto begin, auto end) {
    for (std::size_t b = begin; b < end; ++b) reaches[b] = reach_of(tensor, b, lead, table);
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
