// Bro's N-PLS. Each component has the rank-one weights w and the unit vector q that maximise the
// covariance of the scores X w with Y q. Both sides then lose what it explains.
#pragma once

#include "dense/factors.hpp"
#include "modeweave/npls.hpp"

namespace modeweave::detail {

struct NplsComponents {
  Npls model;  // With the coefficients of all the components.
  Factor scores;
  // The coefficients with 1, 2, ... components, and the fit of each.
  std::vector<Factor> coefficients;
  std::vector<double> fits;
  bool has_converged = true;
};

// Fitted to these samples. There are fewer than `rank` if nothing is left to explain.
NplsComponents npls_components(const DenseView<double>& x, MatrixView<double> y,
                               const std::vector<std::size_t>& samples, std::size_t rank,
                               const FitOptions& options);

Factor npls_scores(const Npls& model, const DenseView<double>& x,
                   const std::vector<std::size_t>& samples);

}  // namespace modeweave::detail
