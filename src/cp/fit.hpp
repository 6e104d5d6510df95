// What the ways of fitting a CP model share.
#pragma once

#include <algorithm>

#include "core/shape.hpp"
#include "kernels/team.hpp"
#include "modeweave/cp.hpp"

namespace modeweave::detail {

struct Fit {
  std::size_t rank;
  const CpOptions& options;
  int threads;
  Team& team;
  std::uint64_t tensor_fingerprint = 0;  // Needed only for a checkpoint.

  [[nodiscard]] bool is_frozen(std::size_t mode) const {
    return std::ranges::count(options.frozen, mode) != 0;
  }
  // The modes that an iteration updates, in turn.
  [[nodiscard]] ModeOrder free_modes(const Shape& shape) const {
    ModeOrder modes = options.mode_order.empty() ? shortest_first(shape) : options.mode_order;
    std::erase_if(modes, [&](std::size_t mode) { return is_frozen(mode); });
    return modes;
  }
};

struct Course {
  std::vector<double> history;
  StopReason stop_reason = StopReason::max_iters;
};

// A model as its method left it, with columns in any order and of any norm.
template <class T>
struct RawModel {
  Course course;
  std::vector<Matrix<T>> factors;
  std::vector<std::vector<double>> norms;  // Of each factor's columns.
  std::vector<double> weights;             // For columns of unit norm.
  double fit = 0;
  double data_norm = 0;
};

}  // namespace modeweave::detail
