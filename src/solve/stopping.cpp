#include "solve/stopping.hpp"

#include "solve/heuristics.hpp"

namespace modeweave::detail {

bool Plateau::is_reached(std::span<const double> fits, double resolution) const {
  if (tol == 0 || fits.size() <= patience) return false;
  const double fit = fits.back();
  const double bar =
      is_relative ? std::min(tol, std::max(tol * std::max(4 * fit * (1 - fit), 1e-2), resolution))
                  : std::max(tol, resolution);
  const auto change = [&](std::size_t back) {
    return std::abs(fits[fits.size() - 1 - back] - fits[fits.size() - 2 - back]);
  };
  for (std::size_t back = 0; back < patience; ++back) {
    if (!(change(back) < bar)) return false;
  }
  // Changes that grow are the end of a swamp.
  return change(0) <= std::max({change(patience - 1), 0.01 * bar, resolution});
}

void Stall::add(double loss, std::span<const double> fits) {
  // Fractions of the held-out and the training loss.
  constexpr double kProgress = 1e-3;
  constexpr double kCreep = 0.05;
  const bool creeps =
      fits.size() > 1 && std::pow((1 - fits.back()) / (1 - fits[fits.size() - 2]), 2) > 1 - kCreep;
  last_gain_ = last_ - loss;
  overfitting_ = loss > std::exchange(last_, loss) && creeps ? overfitting_ + 1 : 0;
  idle_ = loss < (1 - kProgress) * least_ ? 0 : idle_ + 1;
  if (idle_ == 0) least_ = loss;
}

bool Stall::is_reached() const {
  constexpr std::size_t kOverfittingPatience = 3;
  return idle_ >= kPatience || (overfitting_ >= kOverfittingPatience && is_on("overfitting_stop"));
}

void Stall::serialize(const Archive& archive) {
  archive("least", least_);
  archive("last", last_);
  archive("last gain", last_gain_);
  archive("idle", idle_);
  archive("overfitting", overfitting_);
}

}  // namespace modeweave::detail
