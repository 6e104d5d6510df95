#pragma once

#include <cmath>

#include "cp/start.hpp"
#include "kernels/cp_workspace.hpp"

namespace modeweave::detail {

// All but the norms and weights. A workspace drops the rows of empty slices, so frozen factors come
// from the start.
template <class T>
RawModel<T> take_model(CpWorkspace<T>& workspace, Course course, const Fit& fit) {
  RawModel<T> model;
  for (std::size_t mode = 0; mode < workspace.shape().size(); ++mode) {
    model.factors.push_back(fit.is_frozen(mode)
                                ? starting_factor<T>(mode, workspace.shape()[mode], fit)
                                : workspace.take_factor(mode));
  }
  model.fit = course.history.back();
  model.course = std::move(course);
  model.data_norm = std::sqrt(workspace.value_scale().squared_norm) / workspace.value_scale().scale;
  return model;
}

// Sets the norms and weights of a model whose factors hold its whole size, times `scale`.
template <class T>
void weigh(RawModel<T>& model, const std::vector<Matrix<double>>& grams, double scale);

// Gives the columns unit norm, sorts them by weight, and flips signs in pairs so that columns that
// are not frozen lean positive.
template <class Result, class T>
CpModel<Result> in_standard_form(RawModel<T> raw, std::uint64_t stored_cells, const Fit& fit);

}  // namespace modeweave::detail
