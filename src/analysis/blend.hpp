// Weighs methods by their errors on hidden cells.
#pragma once

#include <cmath>
#include <vector>

namespace modeweave::detail {

struct Blend {
  std::vector<double> weights;
  double rmse = HUGE_VAL;
};

double root_mean_square(const std::vector<double>& errors);

std::vector<double> blended(const std::vector<std::vector<double>>& errors,
                            const std::vector<double>& weights);

// Of the error on this many cells of real gaps.
std::pair<double, double> rmse_interval(const std::vector<double>& errors,
                                        const std::vector<std::size_t>& gap_of_cell,
                                        double real_cells);

// `errors` has a row for each method, and `gap_of_cell` numbers the hidden gaps. Few gaps favour a
// method by luck, so an even blend of the `usual` methods stands unless another is clearly better.
Blend best_blend(const std::vector<std::vector<double>>& errors,
                 const std::vector<std::size_t>& usual,
                 const std::vector<std::size_t>& gap_of_cell);

}  // namespace modeweave::detail
