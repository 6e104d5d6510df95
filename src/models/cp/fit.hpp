// Fits a CP model on any engine. The arguments have been checked.
#pragma once

#include <algorithm>

#include "core/shape.hpp"
#include "solve/loop.hpp"

namespace modeweave::detail {

struct Fit {
  std::size_t rank;
  const CpOptions& options;
  int threads;
  Team& team;
  // This process's stored cells. Null if the engine holds a dense array.
  const Bitif* cells = nullptr;
  std::uint64_t tensor_fingerprint = 0;  // Needed only for a checkpoint.
  // What each column is multiplied by before it is penalised. Empty means ones.
  std::vector<double> penalty_scales = {};

  [[nodiscard]] bool is_frozen(std::size_t mode) const {
    return std::ranges::count(options.frozen, mode) != 0;
  }
  // The modes that an iteration updates, in turn.
  [[nodiscard]] ModeOrder free_modes(const Shape& shape) const {
    ModeOrder modes = options.mode_order.empty() ? shortest_first(shape) : options.mode_order;
    std::erase_if(modes, [&](std::size_t mode) { return is_frozen(mode); });
    return modes;
  }
  // Of all the processes.
  [[nodiscard]] double count(const Bitif& part) const {
    return team.sum(static_cast<double>(part.nnz));
  }
};

// A model as its method left it, with columns in any order and of any norm.
template <class T>
struct RawModel {
  Trace trace;
  std::vector<Matrix<T>> factors;
  std::vector<std::vector<double>> norms;  // Of each factor's columns.
  std::vector<double> weights;             // For columns of unit norm.
  double scale = 1;                        // That of the engine's values.
  double fit = 0;
  double noise = 1;
  std::optional<double> width;  // A robust loss's.
};

template <class T>
RawModel<T> fit_cp(Engine<T>& engine, const Fit& fit);

}  // namespace modeweave::detail
