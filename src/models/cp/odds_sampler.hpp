// Sums over all the cells of a Bernoulli model, from a sample of them. Each component draws cells
// where it expects ones, so the sample's size goes by the ones and not by the shape.
#pragma once

#include <cmath>
#include <functional>

#include "modeweave/cp_model.hpp"

namespace modeweave::detail {

// A fit stops raising odds about where a zero is this unlikely.
inline constexpr double kLeastChanceOfZero = 1e-3;

class OddsSampler {
 public:
  using Term = std::function<double(double odds)>;
  struct Estimate {
    double sum = 0;
    double standard_error = 0;
  };

  // Whether a sample would cost about as much as visiting every cell.
  static bool is_needless(double stored, double cells) { return cells <= 4 * size_for(stored); }

  OddsSampler(double stored, int threads) : size_(size_for(stored)), threads_(threads) {}
  // With a sample of this model.
  OddsSampler(const CpView<double>& model, double stored, int threads);

  // The factors give the odds. Each draw improves the zero shares, which guide the next.
  void draw(const std::vector<Matrix<double>>& factors, std::uint64_t seed);

  // A term must vanish with the odds.
  [[nodiscard]] Estimate sum(const Term& term) const;
  [[nodiscard]] std::vector<double> slice_sums(std::size_t mode, const Term& term) const;

  // For each mode, a row for each component and a column for each index: the mean chance of a zero
  // in that slice, weighted by that component. Empty at first.
  std::vector<Matrix<double>> zero_shares;

 private:
  struct Sample {
    std::vector<std::vector<Index>> indices;  // One array a mode.
    std::vector<double> odds;
    std::vector<double> cells;  // How many each stands for.
  };

  static double size_for(double stored) { return std::max(stored, 65536.0); }

  double size_;
  int threads_;
  std::vector<Sample> samples_;  // One a component.
};

}  // namespace modeweave::detail
