// The held-out error alone asks for too many components where the data is not quite trilinear, as
// measured spectra are not. Those extra components gain little, and the fit then turns unsound.
#include <cmath>

#include "analysis/rank_choice.hpp"
#include "core/errors.hpp"
#include "objective/losses.hpp"

namespace modeweave::detail {
namespace {

constexpr double kLeastAgreement = 0.9;
constexpr double kLeastConsistency = 80;
// Later components gain little if all of them lower the error by less than this share of what the
// last one did, and leave more than kLeastErrorLeft of it.
constexpr double kSmallGain = 0.1;
constexpr double kLeastErrorLeft = 1.0 / 3;

// What could not be measured does not count against it.
bool is_sound(const RankEvidence& row) {
  return !(row.agreement < kLeastAgreement) && !(row.core_consistency < kLeastConsistency);
}

std::size_t first_near_lowest(const std::vector<RankEvidence>& evidence, Loss loss) {
  const double lowest =
      std::ranges::min(evidence, {}, &RankEvidence::held_out_error).held_out_error;
  const double margin =
      is_likelihood(loss) ? 1e-3 * lowest : 0.01 * std::min(lowest, std::abs(1 - lowest));
  const auto close = [&](const RankEvidence& row) {
    return !(row.held_out_error > lowest + margin + 1e-4);
  };
  return static_cast<std::size_t>(std::ranges::find_if(evidence, close) - evidence.begin());
}

}  // namespace

RankChoice recommend_rank(std::vector<RankEvidence> evidence, Loss loss) {
  const std::size_t closest = first_near_lowest(evidence, loss);
  const double lowest = evidence[closest].held_out_error;
  const auto suffices = [&](std::size_t i) {
    const double error = evidence[i].held_out_error;
    // A model of nothing has a relative error of 1.
    const double before = i != 0 ? evidence[i - 1].held_out_error : is_likelihood(loss) ? error : 1;
    const auto added = static_cast<double>(evidence[i].rank - (i != 0 ? evidence[i - 1].rank : 0));
    return is_sound(evidence[i]) && lowest > kLeastErrorLeft * error &&
           error - lowest < kSmallGain * (before - error) / added;
  };
  std::size_t chosen = 0;
  while (chosen < closest && (is_sound(evidence[closest]) || !suffices(chosen))) ++chosen;

  const RankEvidence& doubted = evidence[closest];
  const char* const doubt = doubted.agreement < kLeastAgreement
                                ? "its starts find different components"
                                : "its core consistency is low";
  std::string reason = "It is the smallest rank whose held-out error is close to the lowest.";
  if (chosen != closest) {
    reason = concat("Rank ", doubted.rank, " has a lower held-out error, but gains little, and ",
                    doubt, ".");
  } else if (!is_sound(doubted)) {
    reason += concat(" But ", doubt, ", so trust its predictions more than its components.");
  }
  if (chosen != 0 && chosen + 1 == evidence.size())
    reason += " It is the highest one tried, so a higher one may be better still.";
  const std::size_t best = evidence[chosen].rank;
  return {best, std::move(evidence), std::move(reason)};
}

}  // namespace modeweave::detail
