#pragma once

#include "models/cp/fit.hpp"

namespace modeweave::detail {

// Sets the norms and weights of a model whose factors hold its whole size.
template <class T>
void weigh(RawModel<T>& model, const std::vector<Matrix<double>>& grams);

// Gives the columns unit norm, sorts them by weight, and flips signs in pairs so that columns that
// are not frozen lean positive.
template <class Result, class T>
CpModel<Result> in_standard_form(RawModel<T> raw, const Fit& fit);

}  // namespace modeweave::detail
