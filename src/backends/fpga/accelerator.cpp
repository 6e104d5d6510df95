#include "backends/fpga/accelerator.hpp"

#include <algorithm>
#include <bit>

#include "core/errors.hpp"
#include "core/memory.hpp"

namespace modeweave::detail::fpga {
namespace {

float plus(float a, std::uint32_t bits) { return a + std::bit_cast<float>(bits); }
std::int32_t plus(std::int32_t a, std::uint32_t bits) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(a) + bits);
}

}  // namespace

template <class N>
Accelerator<N>::Accelerator(const Bitif& tensor, Card& card, double scale, int threads)
    : tensor_(tensor), card_(card), scale_(scale), threads_(threads) {
  if (tensor.order() != 3) {
    refuse("the FPGA accelerator takes tensors of order 3, but this one has order ",
           tensor.order());
  }
}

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
  const std::size_t rank = factors[plan.factor_modes[0]].cols;
  require_memory(4.0 * tensor_.shape[mode] * static_cast<double>(rank), "the result");
  Matrix<N> result(tensor_.shape[mode], rank, 0);
  std::vector<Word> panel;
  for (std::size_t first = 0; first < rank; first += kLanes) {
    const std::size_t width = std::min(kLanes, rank - first);
    panel.clear();
    for (std::size_t f = 0; f < 2; ++f) {
      for (const Index index : plan.factor_rows[f]) {
        Word& row = panel.emplace_back();
        for (std::size_t n = 0; n < width; ++n) {
          row.lanes[n] =
              std::bit_cast<std::uint32_t>(factors[plan.factor_modes[f]](index, first + n));
        }
      }
    }
    for (const auto& bank : banks) {
      std::ranges::copy(panel, bank->words().data() + plan.factors_at);
      bank->send(plan.factors_at, panel.size());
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
        for (std::size_t n = 0; n < width; ++n)
          result(index, first + n) = plus(result(index, first + n), sums->lanes[n]);
        ++sums;
      }
    }
  }
  return result;
}

template class Accelerator<float>;
template class Accelerator<std::int32_t>;

}  // namespace modeweave::detail::fpga
