// Signs that a model has too many components. Its columns have unit norm.
#pragma once

#include "analysis/projection.hpp"

namespace modeweave::detail {

// The mean, over greedily matched components, of the product of their columns' absolute cosines.
double factor_match_score(const CpModel<double>& a, const CpModel<double>& b);

// Bro and Kiers's, with each weight spread evenly over the modes. NaN if it would take too long, or
// if a component has died.
double core_consistency(const EngineMaker& make_engine, const Bitif& tensor,
                        const CpModel<double>& model, int threads);

}  // namespace modeweave::detail
