#pragma once

#include <functional>

#include "backends/fpga/unit_plan.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail::fpga {

// One channel's memory for one mode, with no factors in it yet.
struct ChannelImage {
  static constexpr Index kNoRow = UINT32_MAX;

  std::vector<Word> words;
  std::size_t rows_at = 0;
  std::vector<FactorRow> rows;
  std::size_t sums_at = 0;
  // The output row that each word from there adds to, or kNoRow.
  std::vector<Index> sum_rows;
};

struct ModePlan {
  std::vector<ChannelImage> channels;
  std::size_t tiles = 0;
};

// `encode` gives a value's 32 bits.
ModePlan plan_mode(const Bitif& tensor, std::size_t mode, const Geometry& geometry,
                   const std::function<std::uint32_t(double)>& encode, int threads);

}  // namespace modeweave::detail::fpga
