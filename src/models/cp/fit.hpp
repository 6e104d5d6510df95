// Fits a CP model on any engine. The arguments have been checked.
#pragma once

#include <algorithm>

#include "core/random.hpp"
#include "core/shape.hpp"
#include "dense/compression.hpp"
#include "modeweave/cp.hpp"
#include "solve/driver.hpp"

namespace modeweave::detail {

// Takes the place of what a fit would learn, when new rows join a model.
struct KnownPrior {
  std::vector<ColumnPrior> columns;  // Of the one free factor, which holds the weights.
  double noise;  // A deviation or, for a likelihood, the root of its dispersion.

  // For values times this scale.
  void copy_to(ColumnPrior* priors, double scale) const {
    for (const ColumnPrior& own : columns)
      *priors++ = {own.mean * scale, std::max(own.variance * scale * scale, 1e-100)};
  }
};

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
  std::optional<KnownPrior> prior = {};
  std::size_t start = 0;
  bool converges = false;  // As in Attempt.
  // The start has converged on a compression of the tensor.
  bool is_polish = false;
  bool may_widen = false;  // Then the engines take any rank.
  bool is_wide = false;    // Its components have the two kinds of start by turns.
  // ALS then also minimises this times the components' squared norms. The engine must not queue.
  double ridge = 0;
  std::size_t race_length = 0;  // As in Search.

  [[nodiscard]] bool is_frozen(std::size_t mode) const {
    return std::ranges::count(options.frozen, mode) != 0;
  }
  // Whether this start's factor for the mode is the one in the options.
  [[nodiscard]] bool is_given(std::size_t mode) const {
    return !options.init.empty() && (start == 0 || is_frozen(mode));
  }
  [[nodiscard]] std::uint64_t seed() const {
    return start == 0 ? options.seed : mix(mix(options.seed) + start);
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
  Matrix<double> congruences;              // The cosines between the components.
  double scale = 1;                        // That of the engine's values.
  double fit = 0;
  double noise = 1;
  double data_norm = 0;         // If unknown cells were like the known ones.
  std::optional<double> delta;  // A robust loss's.
  // What was learnt for each component, by its name in the settings.
  std::map<std::string, std::vector<double>> learnt;
  NoiseScales scales;
  std::optional<Validation> validation;
  std::vector<std::string> warnings;
};

// It is given the fit's cells, or others in the same places.
template <class T>
using EngineMakerOf = std::function<std::unique_ptr<Engine<T>>(const Bitif*, std::size_t rank)>;
// For a core of the tensor, whose values these are.
using CoreEngineMaker = std::function<std::unique_ptr<Engine<double>>(
    const Compression&, ValueScale, std::size_t rank)>;

template <class T>
struct EngineMakers {
  EngineMakerOf<T> make;
  // These two may be null. The first is for the early iterations of a large fit in float64.
  EngineMakerOf<float> make_float32 = {};
  CoreEngineMaker make_core = {};
};

template <class T>
RawModel<T> fit_cp(const Shape& shape, const EngineMakers<T>& engines, Fit fit);

}  // namespace modeweave::detail
