// How a model differs from data of its own shape.
#pragma once

#include "modeweave/analysis.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

class Surprise {
 public:
  explicit Surprise(const CpView<double>& model);
  Surprise(DataModel data, double total, double cells);

  [[nodiscard]] double of_value(double observed, double expected) const;
  [[nodiscard]] double of_event(double expected) const;
  // Of a likelihood. It is finite.
  [[nodiscard]] double deviance(double observed, double expected) const;
  // The Poisson deviance, less its term 2 m, which can be summed without visiting the cells.
  [[nodiscard]] double stored_deviance(double observed, double expected) const;
  // Of the model's cells.
  [[nodiscard]] double total() const { return total_; }

 private:
  DataModel data_;
  double total_ = 0;
  double floor_;  // A rate that even a cell of zero has.
};

// The values are first multiplied by `scale`, which keeps their squares in range.
std::vector<double> squared_slice_errors(const CpView<double>& model, const Bitif& tensor,
                                         std::size_t mode, double scale, int threads);

// The sum of |x - m| over that of |x|, at the stored cells.
double relative_absolute_error(const CpView<double>& model, const Bitif& tensor, int threads);

// The Poisson deviance over all cells, per event, where `share` of the model's events are expected.
double event_deviance(const CpView<double>& model, const Bitif& tensor, double share, int threads);

// A likelihood's mean deviance at the stored cells.
double cell_deviance(const CpView<double>& model, const Bitif& tensor, int threads);

std::vector<StrangeCell> strangest_cells(const CpView<double>& model, const Bitif& tensor,
                                         std::size_t count, int threads);

}  // namespace modeweave::detail
