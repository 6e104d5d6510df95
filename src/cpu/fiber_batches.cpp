#include "cpu/fiber_batches.hpp"

#include <algorithm>
#include <map>

#include "core/threads.hpp"
#include "sparse/radix_sort.hpp"

namespace modeweave::detail {
namespace {

// A batch this size sorts within a 1 MB cache.
constexpr std::size_t kCachedBatch = 16384;
// Larger batches decode fewer blocks twice, but none is planned past this or a share of the tensor.
constexpr std::size_t kLargeBatch = 16 * kCachedBatch;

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
      FiberBatch& batch = batches.emplace_back(FiberBatch{{}, group_.low, group_.high});
      batch.low[lead_] = cuts[i];
      if (i + 1 < cuts.size()) batch.high[lead_] = cuts[i + 1] - 1;
    }
    for (const std::size_t block : group_.blocks) {
      const std::size_t last = range_of(cuts, reaches_[block].high);
      for (std::size_t i = range_of(cuts, reaches_[block].low); i <= last; ++i) {
        batches[first + i].blocks.push_back(block);
      }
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
      Reach reach{rows[0], rows[0], rows[0], tensor.block(b).count()};
      for (std::size_t i = 1; i < count; ++i) {
        reach.low = std::min(reach.low, rows[i]);
        reach.high = std::max(reach.high, rows[i]);
      }
      reaches[b] = reach;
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

std::size_t FiberKeys::keep_in_range(Batch& decoded, std::size_t lead, Index low,
                                     Index span) const {
  const Index* rows = decoded.index[lead];
  const std::size_t count = decoded.count;
  Index outside = 0;
  for (std::size_t i = 0; i < count; ++i) outside |= rows[i] - low > span ? 1U : 0U;
  if (outside == 0) return count;
  std::uint16_t kept[kBlockCapacity];
  std::size_t size = 0;
  for (std::size_t i = 0; i < count; ++i) {
    kept[size] = static_cast<std::uint16_t>(i);
    size += rows[i] - low <= span ? 1 : 0;
  }
  for (std::size_t l = 0; l < tensor_.order(); ++l) {
    for (std::size_t i = 0; i < size; ++i) decoded.index[l][i] = decoded.index[l][kept[i]];
  }
  for (std::size_t i = 0; i < size; ++i) decoded.value[i] = decoded.value[kept[i]];
  return size;
}

template <std::size_t Words>
std::span<Record<Words>> FiberSorter::sorted(const FiberKeys& keys, const KernelTable& table,
                                             const double* weights) {
  auto& records = std::get<Buffer<Record<Words>>>(records_);
  std::size_t size = 0;
  keys.scan<Words>(table, weights,
                   [&](const auto& columns, const double* values, std::size_t count) {
                     // The second half is the sort's scratch.
                     if (records.size() < 2 * (size + count)) {
                       Buffer<Record<Words>> larger(std::max(4 * kCachedBatch, 8 * (size + count)));
                       std::copy_n(records.data(), size, larger.data());
                       records.swap(larger);
                     }
                     Record<Words>* out = records.data() + size;
                     for (std::size_t i = 0; i < count; ++i) out[i] = {columns[i], values[i]};
                     size += count;
                   });
  radix_sort<Words>({records.data(), size}, records.data() + size, 1);
  return {records.data(), size};
}

template std::span<Record<1>> FiberSorter::sorted(const FiberKeys&, const KernelTable&,
                                                  const double*);
template std::span<Record<2>> FiberSorter::sorted(const FiberKeys&, const KernelTable&,
                                                  const double*);
template std::span<Record<kMaxKeyWords>> FiberSorter::sorted(const FiberKeys&, const KernelTable&,
                                                             const double*);

}  // namespace modeweave::detail
