#include "engine/value_scale.hpp"

#include <limits>

#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

// read(batch, room) gives a span of up to kBlockRoom values, which may lie in `room`. The scale
// brings the largest near 1, but stays within 2^-max_exponent and 2^max_exponent.
template <class Read>
ValueScale measure_batches(std::size_t batches, int max_exponent, int threads, const Read& read) {
  constexpr std::size_t kGrain = 64;
  std::vector<double> largest(ceil_div(batches, kGrain) + 1);
  const auto squares_at = [&](double scale) {
    return parallel_sum(batches, kGrain, threads, [&](std::size_t batch) {
      double room[kBlockRoom];
      const auto values = read(batch, room);
      // Each lane has its own sum, so every instruction set gives the same bits.
      const auto [high, sum] = vectorized([values, scale] {
        constexpr std::size_t kLanes = 16;
        double highs[kLanes] = {};
        double sums[kLanes] = {};
        const auto add = [&](std::size_t lane, double value) {
          highs[lane] = highs[lane] < std::abs(value) ? std::abs(value) : highs[lane];
          sums[lane] += (value * scale) * (value * scale);
        };
        std::size_t i = 0;
        for (; i + kLanes <= values.size(); i += kLanes) {
#pragma omp simd
          for (std::size_t lane = 0; lane < kLanes; ++lane) add(lane, values[i + lane]);
        }
        for (; i < values.size(); ++i) add(0, values[i]);
        return std::pair(std::ranges::max(highs), std::accumulate(sums, sums + kLanes, 0.0));
      });
      largest[batch / kGrain] = std::max(largest[batch / kGrain], high);
      return sum;
    });
  };
  const long double unscaled = squares_at(1);
  int exponent = 0;
  std::frexp(std::ranges::max(largest), &exponent);
  const double scale = std::ldexp(1.0, std::clamp(-exponent, -max_exponent, max_exponent));
  // Only extreme values need a second pass.
  const long double squares =
      std::abs(exponent) < 400 ? unscaled * scale * scale : squares_at(scale);
  if (!std::isfinite(squares)) refuse_cell_that_is_not_finite();
  return {scale, static_cast<double>(squares)};
}

}  // namespace

ValueScale measure_values(const Bitif& tensor, int threads) {
  return measure_batches(tensor.blocks(), 1000, threads, [&](std::size_t number, double* room) {
    const BlockReader block = tensor.block(number);
    block.values(1.0, room);
    return std::span<const double>(room, block.count());
  });
}

template <class T>
ValueScale measure_values(const DenseView<T>& array, int threads) {
  const auto cells = static_cast<std::size_t>(cells_in(array.shape));
  // The scale goes into a Khatri-Rao product, which must stay well within T's range.
  const int max_exponent = std::numeric_limits<T>::max_exponent * 3 / 4;
  return measure_batches(
      ceil_div(cells, kBlockCapacity), max_exponent, threads, [&](std::size_t batch, double*) {
        const std::size_t first = batch * kBlockCapacity;
        return std::span(array.data + first, std::min(kBlockCapacity, cells - first));
      });
}

template ValueScale measure_values(const DenseView<float>&, int);
template ValueScale measure_values(const DenseView<double>&, int);

ValueScale joint_scale(ValueScale own, Team& team) {
  Buffer<ValueScale> parts = team.gather_one(own);
  std::erase_if(parts, [](ValueScale part) { return part.squared_norm == 0; });
  if (parts.empty()) return own;
  ValueScale joint{std::ranges::min(parts, {}, &ValueScale::scale).scale, 0};
  for (const ValueScale& part : parts)
    joint.squared_norm += part.squared_norm * std::pow(joint.scale / part.scale, 2);
  return joint;
}

}  // namespace modeweave::detail
