#pragma once

#include <span>

namespace modeweave::detail {

// Replaces the values with the nearest ones that rise and then fall, by weighted least squares.
// The weights are above zero.
void make_unimodal(std::span<double> values, std::span<const double> weights, bool nonnegative);

}  // namespace modeweave::detail
