// A local method. It improves one model, and knows nothing of starts, stopping or files.
#pragma once

#include <cmath>

#include "solve/state.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {

// What an iteration says of the model that it leaves.
struct Iterate {
  // It rises as the model improves, and has no units, so that `tol` can judge its changes.
  double fit = 0;
  // For the history: the fit, or a log-likelihood.
  double reported = fit;
  // The least wins, among starts and attempts.
  double objective = -fit;
  // If some cells are held out, their mean loss, which then takes the objective's place.
  double held_out = HUGE_VAL;
  // A smaller change in the fit is rounding, or the noise of a sample.
  double resolution = 0;
  // No other model could be better.
  bool is_exact = false;
  bool needs_float64 = false;

  [[nodiscard]] double score() const { return held_out < HUGE_VAL ? held_out : objective; }
};

class Solver {
 public:
  virtual ~Solver() = default;

  virtual void start() = 0;
  // An iteration is an update of each free mode, and then its end.
  virtual void update(std::size_t mode) = 0;
  virtual Iterate end_iteration() = 0;
  // Names all that the next iteration depends on. Loading takes the place of start().
  virtual void serialize(const Archive& archive) = 0;
  // What the engine multiplies the values by.
  [[nodiscard]] virtual double value_scale() const { return 1; }
  // From now on it fits the kept cells, and scores the others. Null means that it fits all.
  virtual void train_on(const SplitTensor* /*split*/) {}

  // A second model, which a solver on a device may keep there.
  virtual void back_up() { serialize(Archive::saving(backup_ = {}, false)); }
  virtual void restore_backup() { serialize(Archive::loading(backup_)); }
  virtual void serialize_backup(const Archive& archive) { archive("backup", backup_); }

 protected:
  State backup_;
};

}  // namespace modeweave::detail
