#pragma once

#include "models/cp/fit.hpp"

namespace modeweave::detail {

// Under a bound, columns that all begin near a large mean never part. So the first component then
// begins as that mean, and the others at the size of what is left. It is false if that is not so.
struct LargeMean {
  double mean = 0;
  double deviation = 0;

  explicit operator bool() const { return mean != 0; }
};
LargeMean large_mean(const Fit& fit, const Bitif& cells, double scale);

// The given or random start of one mode, with each column scaled to a norm near 1. It has no
// negative numbers if the model may have none.
template <class T>
Matrix<T> starting_factor(std::size_t mode, std::size_t rows, const Fit& fit);

// The weights that make those factors the given model. Zero for a component that starts random.
std::vector<double> starting_weights(const Fit& fit);

// The same over the largest, and never quite zero. Ones for a random start.
std::vector<double> relative_starting_weights(const Fit& fit);

// The random starts above are positive, and on data of both signs tend to stall at one saddle.
std::vector<Matrix<double>> signed_start(const Shape& shape, std::size_t rank, std::uint64_t seed);

}  // namespace modeweave::detail
