// What the ways of fitting a CP model share.
#pragma once

#include "models/cp/fit.hpp"
#include "solve/momentum.hpp"

namespace modeweave::detail {

template <class T>
class CpMethod : public Method {
 public:
  CpMethod(Engine<T>& engine, const Fit& fit)
      : engine_(engine),
        fit_(fit),
        rank_(fit.rank),
        shape_(engine.shape()),
        values_(engine.value_scale()),
        free_(fit.free_modes(shape_)) {}

  [[nodiscard]] std::optional<StopReason> reason_to_stop(std::span<const double> history,
                                                         double tol) const override;
  [[nodiscard]] double merit(std::span<const double> history) const override;
  [[nodiscard]] std::vector<Setting> settings(std::uint32_t version) const override;
  [[nodiscard]] SavedModel save_model() override;
  void restore_model(SavedModel saved) override;
  // What the noise weighs against a penalty, in the units of the method's rule.
  [[nodiscard]] virtual double noise_variance() const { return 0; }
  [[nodiscard]] virtual RawModel<T> finish(Trace trace) = 0;

 protected:
  // Gives the engine a factor, and works out what the method keeps beside it.
  virtual void set_factor(std::size_t mode, MatrixView<T> factor) = 0;
  // The row of an empty slice. Empty means zeros.
  [[nodiscard]] virtual std::vector<T> absent_row(std::size_t /*mode*/) const { return {}; }

  [[nodiscard]] Extrapolation::Path bounded_path(std::size_t mode) const;
  // With tol=0, a method is the textbook's. With one free mode, there is nothing to alternate.
  [[nodiscard]] bool extrapolates() const { return fit_.options.tol > 0 && free_.size() > 1; }
  void extrapolate(
      std::size_t mode, Extrapolation::Path path, std::span<const double> sizes, ColumnSize kind,
      const Receiver& receive = [](const UpdateSummary&) {});
  // The mode to extrapolate before this one's update. It waits until then, so that an iteration
  // ends on the model that it judged.
  [[nodiscard]] std::optional<std::size_t> lagging_mode(std::size_t mode);
  void restart_momentum(Momentum fresh = Momentum()) {
    momentum_ = fresh;
    updates_ = 0;
  }
  void keep_momentum(SavedState& state);
  // Whether a history of fits has settled.
  [[nodiscard]] bool has_settled(std::span<const double> fits, double tol) const;

  // The engine must be given it again before its next use.
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode);
  // All but the norms and the weights.
  [[nodiscard]] RawModel<T> take_model(Trace trace);
  void set_fit(RawModel<T>& model, double fit) const;
  // For factors that hold the model's whole size.
  [[nodiscard]] SavedModel unweighted_model() const {
    return {std::vector(rank_, 1 / values_.scale), {}};
  }
  // The next factor of a version 1 checkpoint.
  template <class Stored>
  [[nodiscard]] Matrix<double> stored_factor(ByteCursor& state, std::size_t mode) const {
    Matrix<double> factor(shape_[mode], rank_);
    std::ranges::copy(state.next<Stored>(factor.rows() * rank_), factor.data());
    return factor;
  }

  Engine<T>& engine_;
  const Fit& fit_;
  std::size_t rank_;
  const Shape& shape_;
  ValueScale values_;
  ModeOrder free_;
  Momentum momentum_;

 private:
  std::uint64_t updates_ = 0;
};

// Alternating least squares.
template <class T>
std::unique_ptr<CpMethod<T>> make_als(Engine<T>& engine, const Fit& fit);

// Least squares with a bound or penalties, a column at a time.
template <class T>
std::unique_ptr<CpMethod<T>> make_hals(Engine<T>& engine, const Fit& fit);

// Alternating Poisson regression (CP-APR), which fits Bernoulli's odds too if zeros are sampled.
template <class T>
std::unique_ptr<CpMethod<T>> make_poisson(Engine<T>& engine, const Fit& fit);

// A likelihood of the stored cells alone, by Newton steps.
template <class T>
std::unique_ptr<CpMethod<T>> make_newton(Engine<T>& engine, const Fit& fit);

// Any other loss, on the stored cells alone.
template <class T>
std::unique_ptr<CpMethod<T>> make_completion(Engine<T>& engine, const Fit& fit);

#define MODEWEAVE_INSTANTIATE_METHOD(make)                                    \
  template std::unique_ptr<CpMethod<float>> make(Engine<float>&, const Fit&); \
  template std::unique_ptr<CpMethod<double>> make(Engine<double>&, const Fit&)

// A derived template must name what it inherits.
#define MODEWEAVE_USE_CP_METHOD                                                           \
  using Base = CpMethod<T>;                                                               \
  using Base::engine_, Base::fit_, Base::rank_, Base::shape_, Base::values_, Base::free_, \
      Base::momentum_

}  // namespace modeweave::detail
