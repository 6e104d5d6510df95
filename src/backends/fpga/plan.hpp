#pragma once

#include <functional>
#include <vector>

#include "backends/fpga/image.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail::fpga {

// One channel's memory for one mode, with no factors in it yet.
struct ChannelImage {
  std::vector<Word> words;
  std::size_t sums_at = 0;
  // The output row that each word from there adds to. A busy slice has several.
  std::vector<Index> sum_rows;
};

struct ModePlan {
  // B is the longer of the other modes, as it is loaded the fewest times.
  std::array<std::size_t, 2> factor_modes{};
  // From this word of every channel: the factors' rows for these indices, B's and then C's.
  std::size_t factors_at = 0;
  std::array<std::vector<Index>, 2> factor_rows;
  std::vector<ChannelImage> channels;
  std::size_t tiles = 0;
};

// `encode` gives a value's 32 bits. The tensor has order 3.
ModePlan plan_mode(const Bitif& tensor, std::size_t mode, const Geometry& geometry,
                   const std::function<std::uint32_t(double)>& encode, int threads);

}  // namespace modeweave::detail::fpga
