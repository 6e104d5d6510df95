#include "cp/finish.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kGrain = 4096;

// Each column's sum of signed squares: its squared norm if all is positive.
template <class T>
std::vector<double> leanings(const Matrix<T>& factor, int threads) {
  Matrix<double> sums(ceil_div(factor.rows(), kGrain), factor.cols(), 0);
  parallel_chunks(factor.rows(), kGrain, threads, [&](auto chunk, auto begin, auto end) {
    std::vector<double> sum(factor.cols());
    for (std::size_t row = begin; row < end; ++row) {
      for (std::size_t r = 0; r < sum.size(); ++r)
        sum[r] += factor(row, r) * std::abs(factor(row, r));
    }
    std::ranges::copy(sum, &sums(chunk, 0));
  });
  std::vector<double> total(factor.cols());
  for (std::size_t chunk = 0; chunk < sums.rows(); ++chunk) {
    for (std::size_t r = 0; r < total.size(); ++r) total[r] += sums(chunk, r);
  }
  return total;
}

// What to multiply each mode's columns by. If the flips would be odd in number, the column that
// leans least is the one left leaning negative.
template <class T>
Matrix<double> column_multipliers(const CpModel<T>& model,
                                  const std::vector<std::vector<double>>& norms, int threads) {
  std::vector<std::vector<double>> leaning;
  for (const Matrix<T>& factor : model.factors) leaning.push_back(leanings(factor, threads));
  Matrix<double> multipliers(norms.size(), norms[0].size());
  for (std::size_t r = 0; r < multipliers.cols(); ++r) {
    bool odd = false;
    std::size_t weakest = 0;
    for (std::size_t mode = 0; mode < norms.size(); ++mode) {
      const double inverse = norms[mode][r] > 0 ? 1 / norms[mode][r] : 0;
      leaning[mode][r] = leaning[mode][r] * inverse * inverse;
      multipliers(mode, r) = leaning[mode][r] < 0 ? -inverse : inverse;
      odd ^= leaning[mode][r] < 0;
      // The margin keeps rounding from choosing among columns that lean alike.
      if (std::abs(leaning[mode][r]) < std::abs(leaning[weakest][r]) - 1e-4) weakest = mode;
    }
    if (odd) multipliers(weakest, r) *= -1;
  }
  return multipliers;
}

}  // namespace

template <class T>
void put_in_standard_form(CpModel<T>& model, const std::vector<double>& weights,
                          const std::vector<std::vector<double>>& norms, int threads) {
  const std::size_t rank = weights.size();
  std::vector<std::size_t> ranking = natural_order(rank);
  std::ranges::stable_sort(ranking, std::greater{}, [&](std::size_t r) { return weights[r]; });
  if (weights[ranking[0]] > std::numeric_limits<T>::max()) {
    refuse("the model's weights overflow ", sizeof(T) == 4 ? "float32" : "float64",
           "; scale the values down");
  }
  for (const std::size_t r : ranking) model.weights.push_back(static_cast<T>(weights[r]));

  const Matrix<double> multipliers = column_multipliers(model, norms, threads);
  for (std::size_t mode = 0; mode < norms.size(); ++mode) {
    Matrix<T>& factor = model.factors[mode];
    parallel_chunks(factor.rows(), kGrain, threads, [&](auto, auto begin, auto end) {
      std::vector<T> scaled(rank);
      for (std::size_t row = begin; row < end; ++row) {
        for (std::size_t r = 0; r < rank; ++r)
          scaled[r] = static_cast<T>(factor(row, r) * multipliers(mode, r));
        for (std::size_t r = 0; r < rank; ++r) factor(row, r) = scaled[ranking[r]];
      }
    });
    // A component that died has weight zero, and any unit column will do for it.
    for (std::size_t r = 0; r < rank; ++r) {
      if (multipliers(mode, ranking[r]) == 0) factor(0, r) = 1;
    }
  }
}

template void put_in_standard_form(CpModel<float>&, const std::vector<double>&,
                                   const std::vector<std::vector<double>>&, int);
template void put_in_standard_form(CpModel<double>&, const std::vector<double>&,
                                   const std::vector<std::vector<double>>&, int);

}  // namespace modeweave::detail
