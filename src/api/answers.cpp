#include "modeweave/answers.hpp"

#include <cmath>

#include "api/checks.hpp"
#include "api/fit.hpp"
#include "cp/arguments.hpp"
#include "cp/rank_choice.hpp"
#include "cp/residuals.hpp"
#include "cpu/workspaces.hpp"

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
}

}  // namespace

Matrix<double> project(const CpView<double>& model, const SparseTensor& x, std::size_t mode,
                       const Resources& resources) {
  const int threads = threads_for("projection", {Device::cpu}, resources);
  check_mode(mode, x.order());
  check_model_of(model, x.shape(), mode);
  require_memory(24.0 * x.shape()[mode] * static_cast<double>(model.weights.size()),
                 "the new rows");
  return project_on_cpu(model, Bitif::of(x), mode, threads);
}

std::vector<double> slice_errors(const CpView<double>& model, const SparseTensor& x,
                                 std::size_t mode, const Resources& resources) {
  const int threads = threads_for("finding errors", {Device::cpu}, resources);
  check_mode(mode, x.order());
  check_model_of(model, x.shape());
  const double scale = measure_values(Bitif::of(x), threads).scale;
  std::vector<double> errors = squared_slice_errors(model, Bitif::of(x), mode, scale, threads);
  for (double& error : errors) error = std::sqrt(error) / scale;
  return errors;
}

std::vector<double> surprise(const CpView<double>& model, std::span<const double> expected,
                             std::optional<std::span<const double>> observed) {
  check_model(model);
  if (observed && observed->size() != expected.size())
    refuse("there are ", observed->size(), " observed values but ", expected.size(), " expected");
  const Surprise judge(model);
  std::vector<double> scores;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double value = observed ? (*observed)[i] : 1;
    if (!std::isfinite(value) || !std::isfinite(expected[i]))
      throw EntryError(i, "the value is not finite");
    if (value < 0 && model.data.loss == Loss::poisson)
      throw EntryError(i, "a Poisson model needs counts, but the value is negative");
    scores.push_back(observed ? judge.of_value(value, expected[i]) : judge.of_event(expected[i]));
  }
  return scores;
}

std::vector<StrangeCell> strangest(const CpView<double>& model, const SparseTensor& x,
                                   std::size_t count, const Resources& resources) {
  const int threads = threads_for("finding errors", {Device::cpu}, resources);
  check_model_of(model, x.shape());
  return strangest_cells(model, Bitif::of(x), count, threads);
}

RankChoice choose_rank(const SparseTensor& x, std::vector<std::size_t> ranks, std::size_t seeds,
                       const CpOptions& options, const Resources& resources) {
  const int threads = threads_for("choosing a rank", {Device::cpu}, resources);
  if (ranks.empty()) refuse("ranks must name at least one rank");
  if (seeds < 1) refuse("seeds must be at least 1");
  if (!options.init.empty() || !options.checkpoint.empty())
    refuse("choosing a rank takes no init or checkpoint");
  for (const std::size_t rank : ranks) check_cp_arguments(x.shape(), rank, options);
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  const Fitters fitters{[&](const Bitif& part, std::size_t rank, const CpOptions& own) {
                          return cp(Bitif::wrap(part), rank, own, resources);
                        },
                        [&](const CpView<double>& model, const Bitif& part, std::size_t mode) {
                          return project_on_cpu(model, part, mode, threads);
                        }};
  return compare_ranks(*make_cpu_slices(threads), fitters, Bitif::of(x), ranks, seeds, options,
                       threads);
}

}  // namespace modeweave
