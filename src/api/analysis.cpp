#include "modeweave/analysis.hpp"

#include <cmath>

#include "analysis/rank_choice.hpp"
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
  const std::size_t norms = model.data.column_norms.size();
  if (norms != 0 && norms != shape.size() * model.weights.size())
    refuse("the model has ", norms, " column norms, but needs one for each column");
}

template <class T>
SparseTensor cells_of(const DenseView<T>& x, LeftOut left_out, const Resources& resources) {
  return Bitif::wrap(from_dense(x, left_out, require_support(Work::analysis, resources)));
}

CpModel<double> in_float64(const CpModel<float>& float32) {
  CpModel<double> model;
  model.weights.assign(float32.weights.begin(), float32.weights.end());
  for (const Matrix<float>& factor : float32.factors)
    model.factors.push_back(converted<double>(factor.view()));
  model.fit = float32.fit;
  model.data = float32.data;
  model.log_likelihood = float32.log_likelihood;
  return model;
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

RankChoice choose_rank(const SparseTensor& x, std::vector<std::size_t> ranks, std::size_t seeds,
                       const CpOptions& options, const Resources& resources, DType precision) {
  const int threads = require_support(Work::analysis, resources);
  if (ranks.empty()) refuse("ranks must name at least one rank");
  if (seeds < 1) refuse("seeds must be at least 1");
  if (!options.init.empty() || !options.checkpoint.empty())
    refuse("choosing a rank takes no init or checkpoint");
  for (const std::size_t rank : ranks) check_cp_arguments(x.shape(), rank, options);
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  Team alone;
  EngineCounts counts;
  const Bitif& tensor = Bitif::of(x);
  const bool is_dense = needs_only_mttkrp(work_of(options)) && is_mostly_stored(tensor);
  check_range(options.loss, options.missing, tensor, alone, threads);
  const bool stores_zeros =
      is_dense || visits_zeros(options) ||
      (samples_zeros(options) &&
       OddsSampler::is_needless(static_cast<double>(tensor.nnz), cells_in(tensor.shape)));
  const Bitif every_cell = stores_zeros ? with_every_cell(tensor, alone, threads) : Bitif{};
  const RankEngines engines{
      on_cpu(threads), [&](const Bitif& cells, std::size_t rank, const CpOptions& each) {
        if (precision == DType::float32)
          return in_float64(cp_of_shard<float>(cells, rank, each, resources, alone, counts));
        return cp_of_shard<double>(cells, rank, each, resources, alone, counts);
      }};
  std::vector<RankEvidence> evidence = compare_ranks(
      engines, tensor, stores_zeros ? &every_cell : nullptr, ranks, seeds, options, threads);
  std::optional<std::size_t> recurring;
  const std::size_t predicting = first_near_lowest(evidence, options.loss);
  const RankEvidence& row = evidence[predicting];
  const bool serves_both = is_sound(row) && !std::isnan(row.agreement + row.core_consistency);
  const Goal usual = is_mostly_stored(tensor) ? Goal::components : Goal::prediction;
  if (options.goal.value_or(usual) == Goal::components && !serves_both) {
    // The other half's cells must be unknown, if a loss would visit them as zeros.
    CpOptions halved = options;
    if (visits_zeros(options)) halved.missing = Missing::unknown;
    recurring = recurring_rank(engines, visits_zeros(options) ? every_cell : tensor, ranks,
                               predicting, halved, threads);
  }
  return recommend_rank(std::move(evidence), options.loss, recurring);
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
