// How a model differs from data of its own shape.
#pragma once

#include "modeweave/analysis.hpp"
#include "objective/surprise.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

Surprise surprise_under(const CpView<double>& model);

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
