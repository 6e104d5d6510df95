// A model takes in new cells without its old ones. The new tensor has the model's indices first.
#pragma once

#include "engine/engine.hpp"
#include "models/cp/fit.hpp"
#include "modeweave/scoring.hpp"
#include "sparse/cell_list.hpp"

namespace modeweave::detail {

// An engine whose tensor is a model plus a tensor's cells.
using SumEngineMaker =
    std::function<std::unique_ptr<Engine<double>>(const CpView<double>&, ValueScale)>;

CpModel<double> updated_model(const CpView<double>& model, const Bitif& tensor,
                              const UpdateOptions& options, const SumEngineMaker& make_engine,
                              int threads);

// The steps for each kind of model. Each gives factors that hold the model's whole size.

std::vector<Matrix<double>> add_events(const CpView<double>& faded, const Shape& shape,
                                       CellList cells);

std::vector<Matrix<double>> add_observed_cells(const CpView<double>& model, const Shape& shape,
                                               const CellList& cells, const UpdateOptions& options);

// With the mean row for each new index.
std::vector<Matrix<double>> extended_factors(const CpView<double>& model, const Shape& shape);

// New rows are only guesses, so the modes that have most of them are updated first.
ModeOrder newest_first(const CpView<double>& model, const CellList& cells);

}  // namespace modeweave::detail
