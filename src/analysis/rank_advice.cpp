// The held-out error asks for too many components where the data is not quite trilinear, as
// measured spectra are not. So the rank to read is named apart from the rank that predicts.
#include <cmath>

#include "analysis/rank_choice.hpp"
#include "core/errors.hpp"
#include "objective/losses.hpp"

namespace modeweave::detail {
namespace {

constexpr double kLeastAgreement = 0.9;
constexpr double kLeastConsistency = 80;

}  // namespace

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

RankChoice recommend_rank(std::vector<RankEvidence> evidence, Loss loss,
                          std::optional<std::size_t> recurring) {
  const std::size_t closest = first_near_lowest(evidence, loss);
  std::size_t sound = closest;
  while (sound != 0 && !is_sound(evidence[sound])) --sound;
  RankChoice choice{.evidence = {},
                    .for_components = evidence[sound].rank,
                    .for_prediction = evidence[closest].rank};
  choice.for_components = recurring.value_or(choice.for_components);
  choice.best = recurring.value_or(0) != 0 ? choice.for_components : choice.for_prediction;
  if (!recurring) {
    choice.reason = "It is the smallest rank whose held-out error is close to the lowest.";
    if (!is_sound(evidence[closest])) {
      choice.reason += concat(" But ",
                              evidence[closest].agreement < kLeastAgreement
                                  ? "its starts find different components"
                                  : "its core consistency is low",
                              ", so trust its predictions more than its components.");
    }
  } else {
    choice.reason =
        *recurring == 0
            ? "No rank's components recur in both halves of the data, so this one only predicts "
              "best."
            : "It is the highest rank whose components recur in both halves of the data.";
    if (choice.for_prediction != choice.best)
      choice.reason += concat(" Rank ", choice.for_prediction, " predicts better.");
  }
  if (evidence.size() > 1 && choice.best == evidence.back().rank)
    choice.reason += " It is the highest one tried, so a higher one may be better still.";
  choice.evidence = std::move(evidence);
  return choice;
}

}  // namespace modeweave::detail
