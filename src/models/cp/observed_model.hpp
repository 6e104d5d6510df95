// A CP model of the stored cells alone, fitted by mean-field variational Bayes. Every number of a
// factor has a mean and a variance. Each column's prior, and the noise, are learnt with them, so
// the penalty suits the data: it fades on exact data, and prunes components that would fit noise.
// A loss other than squares is fitted by reweighting each cell.
#pragma once

#include "models/cp/arguments.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/method.hpp"
#include "models/cp/noise_gauge.hpp"
#include "rules/column_prior.hpp"

namespace modeweave::detail {

// A relative error that is as good as none.
inline constexpr double kExactError = 1e-6;
// Past this fit, what slows a fit is its conditioning, and not the noise.
inline constexpr double kCloseFit = 0.95;

template <class T>
class ObservedModel : public CpMethod<T> {
 protected:
  MODEWEAVE_USE_CP_METHOD;

 public:
  ObservedModel(Engine<T>& engine, const Fit& fit);

  void start() override;
  void update(std::size_t mode) override;
  void keep_state(SavedState& state) override;
  void migrate(ByteCursor& state) override;
  [[nodiscard]] double noise_variance() const override {
    return gauge_.temperature(estimates_.error, estimates_.error);
  }
  [[nodiscard]] RawModel<T> finish(Trace trace) override;

 protected:
  // From now on it goes by this part of the stored cells. Null means all.
  void train_on(const Bitif* part);
  // Learns the noise that the last update left, and gives the fit to those cells.
  double learn_noise();
  // The mean square of the errors on a part.
  [[nodiscard]] double error_on(const Bitif& part);
  void expect_error_on(const Bitif& part);
  [[nodiscard]] double training_error() const { return estimates_.error; }
  [[nodiscard]] bool is_exact() const {
    return estimates_.error < kExactError * kExactError * mean_square_;
  }
  // Those whose share of the model is next to nothing, beside its error.
  [[nodiscard]] std::vector<std::size_t> dead_components() const;
  // Starts these components again, along what the model has missed. With none, the least useful.
  void start_again(std::vector<std::size_t> components, std::uint64_t seed);
  // One start goes almost without the learnt penalty, which can take few cells for pure noise.
  [[nodiscard]] bool is_lenient() const {
    return fit_.stage.start == 1 && learns_penalty(fit_.options);
  }

  [[nodiscard]] virtual bool overfits() const { return false; }

  void back_up();
  void swap_with_backup();

 private:
  // What is learnt beside the factors.
  struct Estimates {
    std::vector<ColumnPrior> priors;  // Mode by mode.
    std::vector<double> sizes;        // Of the columns, as roots of their means' mean squares.
    double noise = 0;                 // A variance.
    double error = 0;                 // A mean square.
  };

  void set_factor(std::size_t mode, MatrixView<T> factor) override;
  [[nodiscard]] std::vector<T> absent_row(std::size_t mode) const override;

  [[nodiscard]] const Bitif& training() const { return part_ != nullptr ? *part_ : *fit_.cells; }
  // Of a component whose cells have this mean square.
  [[nodiscard]] double weight_for(double mean_square) const;
  [[nodiscard]] Matrix<double> leading_columns(const Bitif& data, std::size_t mode,
                                               std::size_t count, std::uint64_t seed) const;
  // Gives a unit column its share of a weight, and a prior to match.
  double size_column(std::size_t mode, std::size_t r, double weight);

  NoiseGauge gauge_;
  double mean_square_;  // Of all the values.
  std::vector<Penalties> penalties_;
  const Bitif* part_ = nullptr;
  double part_count_ = 0;
  double part_mean_square_ = 0;
  Estimates estimates_;
  Estimates backup_;
  double uncertainty_ = 0;  // What the variances add to the expected squared error.
};

}  // namespace modeweave::detail
