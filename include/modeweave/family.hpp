// What the families beside CP and Tucker share. They compute in float64, on the CPU.
#pragma once

#include <functional>
#include <optional>

#include "modeweave/matrix.hpp"
#include "modeweave/model_kinds.hpp"
#include "modeweave/resources.hpp"

namespace modeweave {

struct FitOptions {
  std::uint64_t seed = 0;
  std::size_t max_iters = 2000;
  /// As in CpOptions. Zero runs all of max_iters by the textbook method, from one start.
  double tol = 1e-6;
  /// By default, it goes by the work of an iteration.
  std::optional<std::size_t> starts = {};
  std::function<void(std::size_t iteration, double fit)> progress = {};
};

/// As in CpModel.
struct FitRecord {
  double fit = 0;
  std::vector<double> history = {};
  StopReason stop_reason = StopReason::converged;
  Settings settings = {};
  std::optional<Validation> validation = {};
  std::vector<std::string> warnings = {};
};

}  // namespace modeweave
