// Signs that a model has too many components, or rests on a few odd slices.
#pragma once

#include "analysis/projection.hpp"

namespace modeweave::detail {

// Bro and Kiers's, with each weight spread evenly over the modes. NaN if it would take too long, if
// a component has died, or if the model is one of odds.
double core_consistency(const EngineMaker& make_engine, const Bitif& tensor,
                        const CpView<double>& model, int threads);

// The same from an engine whose values, times `scale`, are the tensor's or else the residuals'.
double core_consistency(Engine<double>& engine, double scale, bool are_residuals,
                        const CpView<double>& model, int threads);

// Of rows like the factor's. Its own give the diagonal of the projection onto its columns.
std::vector<double> leverages(MatrixView<double> factor, MatrixView<double> rows);

// Each component's sum of squares over the tensor's, on the cells that the model takes as known.
std::vector<double> explained_by_component(const CpView<double>& model, const SparseTensor& x);

// Each component's part of their sums of squares or, for a likelihood, of their sums.
std::vector<double> component_shares(const CpView<double>& model);

}  // namespace modeweave::detail
