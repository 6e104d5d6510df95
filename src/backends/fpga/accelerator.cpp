#include "backends/fpga/accelerator.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/memory.hpp"

namespace modeweave::detail::fpga {
namespace {

float plus(float a, std::uint32_t bits) { return a + std::bit_cast<float>(bits); }
std::int32_t plus(std::int32_t a, std::uint32_t bits) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(a) + bits);
}

// The columns from `first`, with zeros past the last.
template <class N>
void pack_rows(const std::vector<FactorRow>& rows, const std::vector<MatrixView<N>>& factors,
               std::size_t first, std::size_t width, Word* out) {
  for (const FactorRow& row : rows) {
    Word& word = *out++;
    if (row.mode == FactorRow::kOnes) {
      word.lanes.fill(std::bit_cast<std::uint32_t>(N{1}));
      continue;
    }
    const MatrixView<N> factor = factors[row.mode];
    if (width == kLanes && factor.col_stride == 1) {
      std::memcpy(&word, &factor(row.index, first), sizeof word);
      continue;
    }
    for (std::size_t n = 0; n < kLanes; ++n)
      word.lanes[n] = n < width ? std::bit_cast<std::uint32_t>(factor(row.index, first + n)) : 0;
  }
}

}  // namespace

template <class N>
Accelerator<N>::Accelerator(const Bitif& tensor, Card& card, double scale, int threads)
    : tensor_(tensor), card_(card), scale_(scale), threads_(threads) {}

template <class N>
typename Accelerator<N>::Prepared& Accelerator<N>::prepared(std::size_t mode) {
  if (!modes_[mode].banks.empty()) return modes_[mode];
  const auto encode = [this](double value) {
    return std::bit_cast<std::uint32_t>(static_cast<N>(value * scale_));
  };
  Prepared made{plan_mode(tensor_, mode, card_.geometry(), encode, threads_), {}};
  for (ChannelImage& image : made.plan.channels) {
    Bank& bank = *made.banks.emplace_back(card_.allocate(made.banks.size(), image.words.size()));
    std::ranges::copy(image.words, bank.words().begin());
    bank.send(0, image.words.size());
    release(image.words);
  }
  return modes_[mode] = std::move(made);
}

template <class N>
Matrix<N> Accelerator<N>::mttkrp(const std::vector<MatrixView<N>>& factors, std::size_t mode) {
  const auto& [plan, banks] = prepared(mode);
  const std::size_t rank = factors[mode == 0 ? 1 : 0].cols;
  require_memory(4.0 * tensor_.shape[mode] * static_cast<double>(rank), "the result");
  Matrix<N> result(tensor_.shape[mode], rank, 0);
  for (std::size_t first = 0; first < rank; first += kLanes) {
    const std::size_t width = std::min(kLanes, rank - first);
    for (std::size_t channel = 0; channel < banks.size(); ++channel) {
      const ChannelImage& image = plan.channels[channel];
      pack_rows(image.rows, factors, first, width, banks[channel]->words().data() + image.rows_at);
      banks[channel]->send(image.rows_at, image.rows.size());
    }
    const Cycles run = card_.run(banks);
    for (const auto count : {&Cycles::total, &Cycles::loading, &Cycles::computing, &Cycles::stalled,
                             &Cycles::storing}) {
      cycles_.*count += run.*count;
    }
    for (std::size_t channel = 0; channel < banks.size(); ++channel) {
      const ChannelImage& image = plan.channels[channel];
      banks[channel]->fetch(image.sums_at, image.sum_rows.size());
      const Word* sums = banks[channel]->words().data() + image.sums_at;
      for (const Index index : image.sum_rows) {
        const Word sum = *sums++;
        if (index == ChannelImage::kNoRow) continue;
        N* const row = &result(index, first);
        for (std::size_t n = 0; n < width; ++n) row[n] = plus(row[n], sum.lanes[n]);
      }
    }
  }
  return result;
}

template class Accelerator<float>;
template class Accelerator<std::int32_t>;

}  // namespace modeweave::detail::fpga
