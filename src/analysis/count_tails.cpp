#include "analysis/count_tails.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

struct NegativeBinomial {
  double size;
  double log_more;  // Of the chance of one more event.
  double log_stop;

  NegativeBinomial(Overdispersion excess, double mean) {
    // With this little excess it is Poisson's law, and the size stays within lgamma's precision.
    constexpr double kLeastOdds = 1e-6;
    const double odds =
        std::max(excess.clumping + excess.drift * mean, kLeastOdds * std::min(mean, 1.0));
    size = mean / odds;
    log_stop = -std::log1p(odds);
    log_more = std::log(odds) + log_stop;
  }

  [[nodiscard]] double log_chance(double count) const {
    return std::lgamma(count + size) - std::lgamma(size) - std::lgamma(count + 1) +
           count * log_more + size * log_stop;
  }
};

// The incomplete beta function over its leading term, by Lentz's method. It converges fast if x is
// below the mean.
double beta_fraction(double a, double b, double x) {
  constexpr int kMostTerms = 100000;
  const auto nonzero = [](double number) { return std::abs(number) < 1e-300 ? 1e-300 : number; };
  double fraction = 1;
  double upper = 1;
  double lower = 0;
  for (int n = 1; n < kMostTerms; ++n) {
    const double m = std::floor(n / 2.0);
    const double term =
        (n % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m)) * x / ((a + n - 1) * (a + n));
    lower = 1 / nonzero(1 + term * lower);
    upper = nonzero(1 + term / upper);
    fraction *= upper * lower;
    if (n % 2 == 1 && std::abs(upper * lower - 1) < 1e-12) break;
  }
  return 1 / fraction;
}

double log_likelihood(Overdispersion excess, std::span<const double> counts,
                      std::span<const double> means, std::size_t sample) {
  constexpr double kWildShare = 1e-3;
  double sum = 0;
  for (std::size_t i = 0; i < counts.size(); i += counts.size() / sample + 1) {
    const double count = std::max(std::round(counts[i]), 1.0);
    const NegativeBinomial law(excess, means[i]);
    const double chance =
        std::exp(law.log_chance(count) - std::log(-std::expm1(law.size * law.log_stop)));
    sum += std::log(chance + kWildShare / (count * (count + 1)));
  }
  return sum;
}

}  // namespace

void check_counts(std::span<const double> counts, std::size_t cells) {
  if (counts.size() != cells) refuse("each cell needs a count");
  for (std::size_t i = 0; i < cells; ++i) {
    if (!(counts[i] >= 0 && std::isfinite(counts[i])))
      throw EntryError(i, "a count must be finite and 0 or more");
  }
}

Overdispersion likeliest_spread(std::span<const double> counts, std::span<const double> means,
                                std::optional<Overdispersion> guess) {
  Overdispersion best = guess.value_or(Overdispersion{});
  if (counts.size() < kLeastCountsForOverdispersion) return best;
  const std::size_t sample = guess ? 2000 : 20000;
  double highest = log_likelihood(best, counts, means, sample);
  const auto improves = [&](Overdispersion next) {
    const double found = log_likelihood(next, counts, means, sample);
    if (!(found > highest + 0.01)) return false;
    highest = found;
    best = next;
    return true;
  };
  for (int power = -4; !guess && power <= 2; ++power) {
    improves({0, std::pow(10, power)});
    improves({std::pow(10, power + 2), 0});
    improves({std::pow(10, power + 1), std::pow(10, power)});
  }
  // Climbs by shrinking ratios. A part that is zero may begin from a little.
  const auto scaled = [](double part, double ratio, double least) {
    return part == 0 && ratio > 1 ? least : part * ratio;
  };
  for (const double step : {3.0, 1.5, 1.1}) {
    for (bool moved = true; moved;) {
      moved = false;
      for (const double ratio : {step, 1 / step}) {
        moved |= improves({scaled(best.clumping, ratio, 0.03), best.drift});
        moved |= improves({best.clumping, scaled(best.drift, ratio, 1e-3)});
      }
    }
  }
  return best;
}

double count_surprise(Overdispersion spread, double count, double mean) {
  if (count <= 0) return 0;
  const NegativeBinomial law(spread, mean);
  if (count == 1) return 0 - std::log(-std::expm1(law.size * law.log_stop));
  const double more = std::exp(law.log_more);
  if (more * (count + law.size + 2) < count + 1)
    return 0 -
           std::min(law.log_chance(count) + std::log(beta_fraction(count, law.size, more)), 0.0);
  const double fewer = std::exp(law.log_chance(count)) * count / law.size *
                       beta_fraction(law.size, count, std::exp(law.log_stop));
  return 0 - std::log1p(-std::clamp(fewer, 0.0, 1 - 1e-16));
}

}  // namespace modeweave::detail
