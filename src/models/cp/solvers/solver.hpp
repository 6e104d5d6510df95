// What CP's solvers share. Below, M is the sum over r of the outer products of the factors'
// columns.
#pragma once

#include "models/cp/columns.hpp"
#include "models/cp/fit.hpp"
#include "solve/momentum.hpp"

namespace modeweave::detail {

enum class Method { als, hals, multiplicative, newton, variational };

// A relative error that is as good as none.
inline constexpr double kExactError = 1e-6;

// A model whose columns may have any norms.
struct CpParameters {
  std::vector<double> weights;  // In the tensor's own units.
  std::vector<Matrix<double>> factors;
};

// All that a move may ask of a solver, in either precision.
class CpSolver : public Solver {
 public:
  CpSolver(const Fit& fit, const Shape& shape, ValueScale values)
      : fit_(fit), rank_(fit.rank), shape_(shape), values_(values), free_(fit.free_modes(shape)) {}

  [[nodiscard]] ValueScale values() const { return values_; }
  [[nodiscard]] double value_scale() const override { return values_.scale; }
  [[nodiscard]] virtual CpParameters parameters() = 0;
  virtual void set_parameters(CpParameters model) = 0;
  // Each whole component's norm, in the tensor's own units, and the cosines between them.
  [[nodiscard]] virtual Columns components();
  // An update of each free mode, with no momentum.
  virtual void sweep() = 0;
  // These two are for least squares. The norms' products are the components' weights.
  [[nodiscard]] virtual std::vector<Columns> columns() { return {}; }
  // They are zero from the next update on. The modes must then go on in turn, from any one.
  virtual void drop(const ModeOrder& /*components*/) {}
  // Takes the place of start(), or else returns false.
  virtual bool start_by_annealing() { return false; }
  // Those that a learnt prior has taken to next to nothing.
  [[nodiscard]] virtual std::vector<std::size_t> dead_components() const { return {}; }
  // Starts these again, along what the model has missed.
  virtual void restart(const std::vector<std::size_t>& /*components*/, std::uint64_t /*seed*/) {}

 protected:
  const Fit& fit_;
  std::size_t rank_;
  const Shape& shape_;
  ValueScale values_;
  ModeOrder free_;
};

template <class T>
class EngineSolver : public CpSolver {
 public:
  EngineSolver(Engine<T>& engine, const Fit& fit, Momentum momentum = Momentum());

  [[nodiscard]] CpParameters parameters() override;
  void set_parameters(CpParameters model) override;
  void sweep() override;
  void serialize(const Archive& archive) override;
  // What the noise weighs against a penalty, in the units of the solver's rule.
  [[nodiscard]] virtual double noise_variance() const { return 0; }
  // All but the trace. The solver is then spent.
  [[nodiscard]] virtual RawModel<T> finish() = 0;

 protected:
  // Gives the engine a factor, and works out what the solver keeps beside it.
  virtual void set_factor(std::size_t mode, MatrixView<T> factor) = 0;
  // The numbers that it has learnt beside the factors. None is on the engine.
  virtual void serialize_estimates(const Archive& archive) = 0;
  // The row of an empty slice. Empty means zeros.
  [[nodiscard]] virtual std::vector<T> absent_row(std::size_t /*mode*/) const { return {}; }

  [[nodiscard]] Extrapolation::Path bounded_path(std::size_t mode) const;
  void extrapolate(
      std::size_t mode, Extrapolation::Path path, std::span<const double> sizes, ColumnSize kind,
      const Receiver& receive = [](const UpdateSummary&) {});
  // The mode to extrapolate before this one's update. It waits until then, so that an iteration
  // ends on the model that it judged.
  [[nodiscard]] std::optional<std::size_t> lagging_mode(std::size_t mode);
  void restart_momentum() {
    momentum_.restart();
    updates_ = 0;
  }
  // For a fit of least squares, or one on the same scale.
  [[nodiscard]] static Iterate iterate_at(double fit);

  // The engine must be given it again before its next use.
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode);
  // All but the norms and the weights.
  [[nodiscard]] RawModel<T> take_model();
  void set_fit(RawModel<T>& model, double fit) const;

  Engine<T>& engine_;
  Momentum momentum_;
  bool extrapolates_;

 private:
  std::uint64_t updates_ = 0;
  bool is_spent_ = false;
};

// A solver that goes by the stored cells, or by a part of them. Its backup stays on the engine.
template <class T>
class StoredCellSolver : public EngineSolver<T> {
 public:
  using EngineSolver<T>::EngineSolver;

  void train_on(const SplitTensor* split) override { split_ = split; }
  // Its cache holds only the momentum, which a change of precision should keep.
  void serialize(const Archive& archive) override {
    EngineSolver<T>::serialize(archive.with_cache());
  }
  void back_up() override;
  void restore_backup() override;
  void serialize_backup(const Archive& archive) override;

 protected:
  // As the engine takes it, so null means all.
  [[nodiscard]] const Bitif* part() const { return split_ != nullptr ? &split_->kept : nullptr; }
  [[nodiscard]] const Bitif& training() const {
    return split_ != nullptr ? split_->kept : *this->fit_.cells;
  }

  const SplitTensor* split_ = nullptr;

 private:
  void swap_with_backup();
};

template <class T>
using SolverPointer = std::unique_ptr<EngineSolver<T>>;

// Each one's file states its objective.
template <class T>
SolverPointer<T> make_als(Engine<T>& engine, const Fit& fit);
template <class T>
SolverPointer<T> make_hals(Engine<T>& engine, const Fit& fit);
template <class T>
SolverPointer<T> make_multiplicative(Engine<T>& engine, const Fit& fit);
template <class T>
SolverPointer<T> make_newton(Engine<T>& engine, const Fit& fit);
template <class T>
SolverPointer<T> make_variational(Engine<T>& engine, const Fit& fit);

#define MODEWEAVE_SOLVER(make, Class)                             \
  template <class T>                                              \
  SolverPointer<T> make(Engine<T>& engine, const Fit& fit) {      \
    return std::make_unique<Class<T>>(engine, fit);               \
  }                                                               \
  template SolverPointer<float> make(Engine<float>&, const Fit&); \
  template SolverPointer<double> make(Engine<double>&, const Fit&)

// A derived template must name what it inherits.
#define MODEWEAVE_INHERIT(Class)                                                          \
  using Base = Class<T>;                                                                  \
  using Base::engine_, Base::fit_, Base::rank_, Base::shape_, Base::values_, Base::free_, \
      Base::momentum_

}  // namespace modeweave::detail
