#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace modeweave {

/// `validation`: the error on held-out entries stopped falling.
enum class StopReason { converged, max_iters, validation };

enum class Loss { gaussian, poisson, huber, bernoulli, gamma };

/// What a cell that is not stored stands for.
enum class Missing { zero, unknown };

/// What a fit with unknown cells is for. Components are those of all the known cells, converged.
/// A prediction stops when held-out cells say so, and lets the noise vary with the labels.
enum class Goal { components, prediction };

/// Root mean squares on the same held-out cells or, for Huber's loss, mean absolute errors.
struct Validation {
  double error = 0;
  double baseline = 0;  ///< Of the other cells' mean.
};

/// What a fit used beside its options: its "method", "starts", moves, and all that it learnt.
using Settings =
    std::map<std::string, std::variant<std::int64_t, double, std::string, std::vector<double>>>;

}  // namespace modeweave
