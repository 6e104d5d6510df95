#pragma once

#include <string>

#include "models/cp/fit.hpp"

namespace modeweave::detail {

// Says what may be wrong with a model. `ranking` lists its components as the user will see them.
std::vector<std::string> warnings_about(const std::vector<double>& weights,
                                        const Matrix<double>& congruences,
                                        const std::vector<std::size_t>& ranking, const Trace& trace,
                                        const CpOptions& options, double data_norm);

}  // namespace modeweave::detail
