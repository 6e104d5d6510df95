#include "models/cp/warnings.hpp"

#include <cmath>

#include "models/cp/arguments.hpp"

namespace modeweave::detail {
namespace {

// Of the largest weight.
constexpr double kDeadWeight = 1e-8;
// Of the data's norm.
constexpr double kRunawayWeight = 1e3;
// A cosine between whole components, below which they mostly cancel.
constexpr double kCancelling = -0.85;

}  // namespace

std::vector<std::string> warnings_about(const std::vector<double>& weights,
                                        const Matrix<double>& congruences,
                                        const std::vector<std::size_t>& ranking, const Trace& trace,
                                        const CpOptions& options, double data_norm) {
  std::vector<std::string> warnings;
  const std::size_t rank = weights.size();
  if (options.tol > 0 && trace.stop_reason == StopReason::max_iters && !trace.history.empty()) {
    warnings.push_back(concat("the fit had not converged after ", trace.history.size(),
                              " iterations; raise max_iters"));
  }
  const double largest = std::ranges::max(weights);
  const bool runs_away = largest > kRunawayWeight * data_norm;
  // Odds grow without bound wherever a 1 is certain.
  if (runs_away && options.missing == Missing::unknown && options.loss != Loss::bernoulli) {
    warnings.emplace_back(
        "the model is over 1000 times larger than the data where cells are unknown, so its "
        "predictions there mean little; lower the rank, or raise reg or leave it unset");
  }
  const double least = kDeadWeight * (runs_away ? data_norm : largest);
  if (const auto dead = std::ranges::count_if(weights, [&](double w) { return w <= least; })) {
    warnings.push_back(concat(dead, " of the ", rank, " components died; lower the rank",
                              is_penalised(options) ? " or the penalty" : ""));
  }
  std::pair<std::size_t, std::size_t> worst;
  double lowest = kCancelling;
  for (std::size_t a = 0; a < rank; ++a) {
    for (std::size_t b = a + 1; b < rank; ++b) {
      const auto [light, heavy] = std::minmax(weights[ranking[a]], weights[ranking[b]]);
      const double cosine = congruences(ranking[a], ranking[b]);
      // Parts that are smaller than the whole have not diverged.
      if (light > data_norm && 2 * light > heavy && cosine < lowest) {
        lowest = cosine;
        worst = {a + 1, b + 1};
      }
    }
  }
  if (worst.first != 0) {
    warnings.push_back(concat(
        "components ", worst.first, " and ", worst.second,
        " (counted from 1) diverge and cancel, with a cosine of ", std::round(1000 * lowest) / 1000,
        ", so neither has a meaning alone; lower the rank, or use nonnegative or reg"));
  }
  return warnings;
}

}  // namespace modeweave::detail
