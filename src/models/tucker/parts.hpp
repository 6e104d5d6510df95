// The core and the factors that block descent works on, and how they begin.
#pragma once

#include "models/tucker/core.hpp"
#include "models/tucker/tucker.hpp"

namespace modeweave::detail {

template <class Numbers>
std::span<double> numbers_of(Numbers& matrix) {
  return {matrix.data(), matrix.rows() * matrix.cols()};
}

inline double inner(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

struct TuckerParts {
  Core core;
  std::vector<Matrix<double>> factors;

  void serialize(const Archive& archive);
  // The model becomes this constant, by each factor's last column.
  void set_constant(double level, const TuckerFit& fit);
  // A column that was not allowed keeps its positive part, and a little of every row.
  void drop_negative_parts(const TuckerFit& fit);
};

// Of the cells less this mean, with zeros in their gaps. Beside a large mean, those zeros would
// show only where the gaps are.
std::vector<Matrix<double>> leading_subspaces(const TuckerEngines& engines, const TuckerFit& fit,
                                              const Bitif& cells, double mean);

}  // namespace modeweave::detail
