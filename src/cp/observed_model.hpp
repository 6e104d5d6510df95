// A CP model of the stored cells alone, fitted by mean-field variational Bayes. Every number of a
// factor has a mean and a variance. Each column's prior, and the noise, are learnt with them, so
// the penalty suits the data: it fades on exact data, and prunes components that would fit noise.
#pragma once

#include "cp/checkpoint.hpp"
#include "cp/least_squares.hpp"
#include "kernels/slice_backend.hpp"

namespace modeweave::detail {

class ObservedModel {
 public:
  ObservedModel(const SliceBackend& backend, const Bitif& tensor, ValueScale values,
                const Fit& fit);

  // In all of these, `data` has the tensor's levels.
  void start(const Bitif& data);
  // Starts the least useful component again, along what the model has missed.
  void replace_weakest(const Bitif& data, std::uint64_t seed);
  void update(const Bitif& data, std::size_t mode);
  // Learns the noise that the last update left. Returns the squared error.
  double learn_noise(const Bitif& data);
  [[nodiscard]] double squared_error(const Bitif& data) const;

  // All the numbers that change.
  Buffer<double>& state() { return state_; }
  [[nodiscard]] Matrix<double> factor(std::size_t mode) const;

 private:
  struct Column {
    double* means;
    double* variances;
  };

  // For one of `rank` components that together have the values' mean square.
  [[nodiscard]] double typical_weight() const;
  [[nodiscard]] Matrix<double> leading_columns(const Bitif& data, std::size_t mode,
                                               std::size_t count, std::uint64_t seed) const;
  void set_columns(std::size_t level, std::size_t first, const Matrix<double>& columns,
                   const std::vector<double>& weights);
  void set_column_priors(std::size_t level, const std::vector<double>& totals);

  const SliceBackend& backend_;
  const Bitif& tensor_;
  const Fit& fit_;
  std::size_t rank_;
  double scale_;
  double mean_square_;
  std::size_t free_modes_;
  bool learns_;
  Penalties penalties_;
  Buffer<double> state_;
  LevelFactors means_;
  LevelFactors variances_;
  std::vector<Column> priors_;
  double* noise_ = nullptr;
  double uncertainty_ = 0;  // What the variances add to the expected squared error.
};

}  // namespace modeweave::detail
