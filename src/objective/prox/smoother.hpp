// Whittaker's smoother: weighted least squares with a penalty on second differences.
#pragma once

#include <span>
#include <vector>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

class Smoother {
 public:
  // The LDL' factors of the weights plus a strength times the penalty, as a band.
  using Factors = Matrix<double>;

  // The positions ascend, and are three or more. Unless the period is zero, they wrap round.
  Smoother(std::span<const double> positions, double period);

  // Weights are above zero, and have a mean of 1.
  [[nodiscard]] Factors factorise(std::span<const double> weights, double strength) const;
  void smooth(const Factors& factors, std::span<const double> weights,
              std::span<double> values) const;
  // The one that makes the values most likely, if each has a variance of some noise over its
  // weight. That noise is profiled out. The fit's own would be too low, since cells that share a
  // position, such as the features of one visit, share their errors too.
  [[nodiscard]] double likeliest_strength(std::span<const double> weights,
                                          std::span<const double> values) const;

 private:
  // A cycle is folded in two, which keeps neighbours within the band.
  [[nodiscard]] std::size_t place_of(std::size_t i) const {
    return !is_cyclic_ ? i : 2 * i < size_ ? 2 * i : 2 * (size_ - i) - 1;
  }

  std::size_t size_;
  bool is_cyclic_;
  std::size_t band_;
  Matrix<double> penalty_;  // Column d has the numbers that lie d places left of the diagonal.
};

}  // namespace modeweave::detail
