#include "backends/fpga/unit_plan.hpp"

#include <algorithm>
#include <numeric>

#include "backends/fpga/accumulators.hpp"
#include "backends/fpga/row_cache.hpp"

namespace modeweave::detail::fpga {
namespace {

// A memory's cycles for a word.
constexpr double kWordInABurst = 1 / 0.9;
constexpr double kSingleWord = 4;

class UnitPlanner {
 public:
  UnitPlanner(const UnitWork& work, const Geometry& geometry, bool has_stripes)
      : work_(work),
        geometry_(geometry),
        caches_{{work.sides[0].uses, geometry.slots, has_stripes},
                {work.sides[1].uses, geometry.slots, has_stripes}},
        order_(work.outputs.size()),
        wants_stripes_(order_.size()),
        free_after_(2 * geometry.slots) {
    std::iota(order_.begin(), order_.end(), 0);
    if (has_stripes) order_by_stripes();
    for (const Turn& turn : take_turns(order_, work.outputs, work.links)) add_record(turn);
    if (!order_.empty()) end_tile();
    for (std::size_t side = 0; side < 2; ++side) {
      for (const std::uint32_t row : caches_[side].rows())
        plan.rows.push_back(row == RowCache::kNone ? FactorRow{} : work.sides[side].rows[row]);
    }
  }

  [[nodiscard]] bool reloads_rows() const { return caches_[0].has_ring() || caches_[1].has_ring(); }
  // An estimate, given that the channel's other units are as busy.
  [[nodiscard]] double memory_cycles() const {
    const std::size_t items = plan.fetches.size() + plan.records.size() + plan.values.size();
    const double words =
        static_cast<double>(items) / kLanes + static_cast<double>(plan.sum_rows.size());
    return (loading_ + words * kWordInABurst) * static_cast<double>(geometry_.units) /
           static_cast<double>(geometry_.channels);
  }

  UnitPlan plan;

 private:
  // Walks the pairs of stripes as a snake, so that neighbours share one. A stripe is loaded whole
  // where that is cheaper than a fetch for each of the nonzeros.
  void order_by_stripes() {
    std::vector<std::uint64_t> keys(order_.size());
    for (std::size_t n = 0; n < keys.size(); ++n) {
      const std::uint64_t line = caches_[0].stripe_of(work_.sides[0].operands[n * work_.links]);
      const std::uint64_t along = caches_[1].stripe_of(work_.sides[1].operands[n * work_.links]);
      keys[n] = line << 32 | (line % 2 == 0 ? along : UINT32_MAX - along);
    }
    std::ranges::stable_sort(order_, {}, [&](std::uint32_t n) { return keys[n]; });
    for (const unsigned side : {0, 1}) {
      const auto key_of = [&](std::uint32_t n) { return keys[n] >> (side == 0 ? 32 : 0); };
      for (auto first = order_.begin(); first != order_.end();) {
        const auto end = std::ranges::upper_bound(first, order_.end(), key_of(*first), {}, key_of);
        const bool is_dense = static_cast<double>(end - first) * kSingleWord >
                              static_cast<double>(caches_[side].stripe_rows()) * kWordInABurst;
        for (; first != end; ++first) wants_stripes_[*first] |= is_dense ? 1U << side : 0;
      }
    }
  }

  void add_record(const Turn& turn) {
    std::uint32_t record = turn.flags;
    if (turn.nonzero != Turn::kRest) {
      std::uint32_t rows[2];
      for (unsigned side = 0; side < 2; ++side) {
        rows[side] = work_.sides[side].operands[turn.nonzero * work_.links + turn.link];
        const bool wants_stripe = turn.link == 0 && (wants_stripes_[turn.nonzero] >> side & 1) != 0;
        if (const auto load = caches_[side].bring(rows[side], wants_stripe)) add_fetch(side, *load);
      }
      for (unsigned side = 0; side < 2; ++side) {
        const std::size_t slot = caches_[side].slot_of(rows[side]);
        free_after_[side * geometry_.slots + slot] = plan.tiles + 1;
        record |= static_cast<std::uint32_t>(slot << (side == 0 ? kSlotBits : 0));
      }
      const std::uint32_t value = work_.values[turn.nonzero];
      if (turn.link == 0 && (plan.values.empty() || plan.values.back() != value)) {
        plan.values.push_back(value);
        record |= kTakesValue;
      }
      if ((record & kEndsRow) != 0) plan.sum_rows.push_back(work_.outputs[turn.nonzero]);
    }
    plan.records.push_back(record);
  }

  // A tile ends only here, so each has a fetch.
  void add_fetch(unsigned side, const RowCache::Load& load) {
    constexpr std::size_t kTileRecords = 64;
    const std::span slots(&free_after_[side * geometry_.slots + load.slot], load.count);
    const std::size_t needed = std::ranges::max(slots);
    if (needed > plan.tiles || plan.records.size() - first_record_ >= kTileRecords) end_tile();
    std::ranges::fill(slots, plan.tiles + 1);
    const std::size_t lead = std::min(plan.tiles - needed, kMostLead);
    plan.fetches.push_back(
        static_cast<std::uint32_t>(load.place + side * caches_[0].rows().size()));
    plan.fetches.push_back(static_cast<std::uint32_t>(lead << kLeadShift | kIsPresent |
                                                      side * kGoesToC |
                                                      (load.count - 1) << kSlotBits | load.slot));
    loading_ += load.count == 1 ? kSingleWord : static_cast<double>(load.count) * kWordInABurst;
  }

  void end_tile() {
    plan.fetches.back() |= kIsLastFetch;
    plan.records.back() |= kIsLastRecord;
    first_record_ = plan.records.size();
    ++plan.tiles;
  }

  const UnitWork& work_;
  Geometry geometry_;
  RowCache caches_[2];
  std::vector<std::uint32_t> order_;
  std::vector<std::uint8_t> wants_stripes_;  // A bit for each side.
  std::vector<std::size_t> free_after_;      // How many tiles must be computed before a slot is.
  std::size_t first_record_ = 0;
  double loading_ = 0;
};

}  // namespace

UnitPlan plan_unit(const UnitWork& work, const Geometry& geometry) {
  UnitPlanner by_rows(work, geometry, false);
  if (by_rows.reloads_rows() &&
      by_rows.memory_cycles() > static_cast<double>(by_rows.plan.records.size())) {
    // Stripes save loads, but cut the output's rows into more sums.
    UnitPlanner by_stripes(work, geometry, true);
    if (by_stripes.memory_cycles() < by_rows.memory_cycles()) return std::move(by_stripes.plan);
  }
  return std::move(by_rows.plan);
}

}  // namespace modeweave::detail::fpga
