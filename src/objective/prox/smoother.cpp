#include "objective/prox/smoother.hpp"

#include <algorithm>
#include <cmath>

namespace modeweave::detail {
namespace {

// Each position's distance to the next, over the median one. Extreme ones would leave the equations
// singular.
std::vector<double> relative_gaps(std::span<const double> positions, double period) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < positions.size(); ++i)
    gaps.push_back(positions[i] - positions[i - 1]);
  if (period != 0) gaps.push_back(period - (positions.back() - positions.front()));
  std::vector<double> sorted = gaps;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  for (double& gap : gaps) gap = median > 0 ? std::clamp(gap / median, 0.1, 100.0) : 1;
  return gaps;
}

double log_determinant(const Smoother::Factors& factors) {
  constexpr std::size_t kPivotsALogarithm = 8;
  double sum = 0;
  for (std::size_t first = 0; first < factors.rows(); first += kPivotsALogarithm) {
    double product = 1;
    for (std::size_t i = first; i < std::min(factors.rows(), first + kPivotsALogarithm); ++i)
      product *= factors(i, 0);
    sum -= std::log(product);
  }
  return sum;
}

}  // namespace

Smoother::Smoother(std::span<const double> positions, double period)
    : size_(positions.size()),
      is_cyclic_(period != 0),
      band_(is_cyclic_ ? 4 : 2),
      penalty_(size_, band_ + 1, 0) {
  const std::vector<double> gaps = relative_gaps(positions, period);
  for (std::size_t i = 0; i + (is_cyclic_ ? 0 : 2) < size_; ++i) {
    const double left = gaps[i];
    const double right = gaps[(i + 1) % size_];
    const double terms[] = {1 / left, -1 / left - 1 / right, 1 / right};
    for (std::size_t pair = 0; pair < 9; ++pair) {
      const std::size_t row = place_of((i + pair / 3) % size_);
      const std::size_t col = place_of((i + pair % 3) % size_);
      if (col <= row)
        penalty_(row, row - col) += terms[pair / 3] * terms[pair % 3] * 2 / (left + right);
    }
  }
}

// Column 0 gets the inverses of the pivots.
Smoother::Factors Smoother::factorise(std::span<const double> weights, double strength) const {
  Factors factors(size_, band_ + 1);
  for (std::size_t i = 0; i < size_; ++i) factors(place_of(i), 0) = weights[i];
  for (std::size_t i = 0; i < size_; ++i) {
    const double weight = factors(i, 0);
    double pivot = weight + strength * penalty_(i, 0);
    double unscaled[5];
    const std::size_t reach = std::min(i, band_);
    for (std::size_t d = reach; d > 0; --d) {
      unscaled[d] = strength * penalty_(i, d);
      for (std::size_t e = d + 1; e <= reach; ++e)
        unscaled[d] -= unscaled[e] * factors(i - d, e - d);
      factors(i, d) = unscaled[d] * factors(i - d, 0);
      pivot -= unscaled[d] * factors(i, d);
    }
    // Only rounding can take a pivot below its weight.
    factors(i, 0) = 1 / std::max(pivot, weight);
  }
  return factors;
}

void Smoother::smooth(const Factors& factors, std::span<const double> weights,
                      std::span<double> values) const {
  std::vector<double> x(size_);
  for (std::size_t i = 0; i < size_; ++i) x[place_of(i)] = weights[i] * values[i];
  for (std::size_t i = 0; i < size_; ++i) {
    for (std::size_t d = std::min(i, band_); d > 0; --d) x[i] -= factors(i, d) * x[i - d];
  }
  for (std::size_t i = size_; i-- > 0;) {
    x[i] *= factors(i, 0);
    for (std::size_t d = std::min(size_ - 1 - i, band_); d > 0; --d)
      x[i] -= factors(i + d, d) * x[i + d];
  }
  for (std::size_t i = 0; i < size_; ++i) values[i] = x[place_of(i)];
}

double Smoother::likeliest_strength(std::span<const double> weights,
                                    std::span<const double> values) const {
  constexpr int kLeastPower = -8;
  constexpr int kMostPower = 10;
  const auto penalised = static_cast<double>(size_ - (is_cyclic_ ? 1 : 2));
  const auto unknown = std::ranges::count_if(weights, [](double weight) { return weight < 1e-9; });
  const double freedom = std::max(penalised - static_cast<double>(unknown), 0.0);
  double squares = 1e-300;
  for (std::size_t i = 0; i < size_; ++i) squares += weights[i] * values[i] * values[i];
  std::vector<double> smoothed;
  // Minus twice the log of the marginal likelihood. That is flat once the column is a line, so a
  // weak prior keeps rounding from choosing there.
  const auto cost = [&](double power) {
    const Factors factors = factorise(weights, std::pow(10, power));
    smoothed.assign(values.begin(), values.end());
    smooth(factors, weights, smoothed);
    double misfit = 0;
    for (std::size_t i = 0; i < size_; ++i)
      misfit += weights[i] * values[i] * (values[i] - smoothed[i]);
    return freedom * std::log(std::max(misfit / squares, 1e-14)) + log_determinant(factors) -
           penalised * power * std::log(10) + std::pow(power / kMostPower, 2);
  };
  std::pair<double, double> best{HUGE_VAL, kLeastPower};
  for (int power = kLeastPower; power <= kMostPower; power += 2)
    best = std::min(best, {cost(power), power});
  for (const double step : {1.0, 0.5})
    best = std::min({best,
                     {cost(best.second - step), best.second - step},
                     {cost(best.second + step), best.second + step}});
  // The vertex of a parabola changes smoothly with the values, so that a fit can settle.
  const double below = cost(best.second - 0.5);
  const double above = cost(best.second + 0.5);
  const double bend = below + above - 2 * best.first;
  const double shift = bend > 0 ? std::clamp((below - above) / bend / 4, -0.5, 0.5) : 0;
  return std::pow(10, best.second + shift);
}

}  // namespace modeweave::detail
