#include "modeweave/analysis.hpp"

#include <cmath>

#include "analysis/scores.hpp"
#include "api/checks.hpp"
#include "api/fit.hpp"
#include "core/converted.hpp"
#include "core/memory.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/value_range.hpp"

namespace modeweave {

using namespace detail;

namespace {

// `free_mode` may have any dimension.
void check_model_of(const CpView<double>& model, const Shape& shape,
                    std::size_t free_mode = kMaxOrder) {
  check_model(model);
  check_rank(model.weights.size());
  if (shape.size() != model.factors.size() || shape.size() < 2)
    refuse("the tensor has ", shape.size(), " modes, but the model has ", model.factors.size());
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    const MatrixView<double> factor = model.factors[mode];
    if (mode != free_mode && factor.rows != shape[mode]) {
      refuse("mode ", mode, " has dimension ", shape[mode], ", but the model's has ", factor.rows);
    }
    check_matrix(factor, factor.rows, factor.cols, concat("factor ", mode));
  }
  for (const std::size_t count :
       {model.data.column_norms.size(), model.data.prior_strengths.size()}) {
    if (count != 0 && count != shape.size() * model.weights.size())
      refuse("the model has ", count, " column norms or priors, but needs one for each column");
  }
}

template <class T>
SparseTensor cells_of(const DenseView<T>& x, LeftOut left_out, const Resources& resources) {
  return Bitif::wrap(from_dense(x, left_out, require_support(Work::analysis, resources)));
}

}  // namespace

Matrix<double> project(const CpView<double>& model, const SparseTensor& x, std::size_t mode,
                       const Resources& resources) {
  const int threads = require_support(Work::analysis, resources);
  check_mode(mode, x.order());
  check_model_of(model, x.shape(), mode);
  require_memory(24.0 * x.shape()[mode] * static_cast<double>(model.weights.size()),
                 "the new rows");
  Team alone;
  check_range(model.data.loss, model.data.missing, Bitif::of(x), alone, threads);
  if (!lacks_zeros(model.data, static_cast<double>(x.nnz()), x.shape()))
    return project_rows(model, Bitif::of(x), mode, on_cpu(threads), threads);
  return project_rows(model, with_every_cell(Bitif::of(x), alone, threads), mode, on_cpu(threads),
                      threads);
}

std::vector<double> slice_errors(const CpView<double>& model, const SparseTensor& x,
                                 std::size_t mode, const Resources& resources) {
  const int threads = require_support(Work::analysis, resources);
  check_mode(mode, x.order());
  check_model_of(model, x.shape());
  const double scale = measure_values(Bitif::of(x), threads).scale;
  Team alone;
  const bool fills =
      samples_zeros(model.data) && lacks_zeros(model.data, static_cast<double>(x.nnz()), x.shape());
  const Bitif filled = fills ? with_every_cell(Bitif::of(x), alone, threads) : Bitif{};
  std::vector<double> errors =
      squared_slice_errors(model, fills ? filled : Bitif::of(x), mode, scale, threads);
  for (double& error : errors) error = std::sqrt(error) / scale;
  return errors;
}

std::vector<StrangeCell> strangest(const CpView<double>& model, const SparseTensor& x,
                                   std::size_t count, const Resources& resources) {
  const int threads = require_support(Work::analysis, resources);
  check_model_of(model, x.shape());
  return strangest_cells(model, Bitif::of(x), count, threads);
}

template <class T>
Matrix<double> project(const CpView<double>& model, const DenseView<T>& x, std::size_t mode,
                       const Resources& resources) {
  // A new sample may have gaps though the model's data had none. It is fitted to its known cells.
  CpView<double> known = model;
  const std::span cells(x.data, static_cast<std::size_t>(cells_in(x.shape)));
  const auto gaps = std::ranges::count_if(cells, [](T cell) { return std::isnan(cell); });
  if (model.data.missing == Missing::zero && gaps != 0 && gaps != std::ssize(cells)) {
    known.data.missing = Missing::unknown;
    known.data.reg = model.data.reg.value_or(0);
  }
  return project(known, cells_of(x, left_out_by(known.data), resources), mode, resources);
}

template <class T>
std::vector<double> slice_errors(const CpView<double>& model, const DenseView<T>& x,
                                 std::size_t mode, const Resources& resources) {
  return slice_errors(model, cells_of(x, left_out_by(model.data), resources), mode, resources);
}

template <class T>
std::vector<StrangeCell> strangest(const CpView<double>& model, const DenseView<T>& x,
                                   std::size_t count, const Resources& resources) {
  // An array's zeros were observed, so they can be strange.
  const LeftOut left_out =
      model.data.missing == Missing::unknown ? LeftOut::nans : LeftOut::nothing;
  return strangest(model, cells_of(x, left_out, resources), count, resources);
}

#define MODEWEAVE_INSTANTIATE(T)                                                           \
  template Matrix<double> project(const CpView<double>&, const DenseView<T>&, std::size_t, \
                                  const Resources&);                                       \
  template std::vector<double> slice_errors(const CpView<double>&, const DenseView<T>&,    \
                                            std::size_t, const Resources&);                \
  template std::vector<StrangeCell> strangest(const CpView<double>&, const DenseView<T>&,  \
                                              std::size_t, const Resources&);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave
