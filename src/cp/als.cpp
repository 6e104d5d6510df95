// Normalising a factor would take a second pass over it. So the workspace's columns keep norms near
// 1 rather than exactly 1, and the small matrices here make up the difference.
#include "cp/als.hpp"

#include <cmath>
#include <limits>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"
#include "cp/finish.hpp"
#include "cp/least_squares.hpp"
#include "cp/start.hpp"

namespace modeweave::detail {
namespace {

// A factor's Gram matrix, as column norms and the cosines between columns.
struct Columns {
  std::vector<double> norms;
  Matrix<double> cosines;

  Columns() = default;
  explicit Columns(Matrix<double> gram) : cosines(std::move(gram)) {
    std::vector<double> inverses;
    for (std::size_t r = 0; r < cosines.rows(); ++r) {
      norms.push_back(std::sqrt(cosines(r, r)));
      inverses.push_back(norms[r] > 0 ? 1 / norms[r] : 0);
    }
    scale_sides(cosines, inverses, inverses);
  }
};

template <class T>
class Als {
 public:
  Als(CpWorkspace<T>& workspace, std::size_t rank)
      : workspace_(workspace),
        rank_(rank),
        squared_norm_(workspace.value_scale().squared_norm),
        columns_(workspace.shape().size()),
        weights_(rank, std::sqrt(squared_norm_)) {}

  void start(std::size_t mode, const CpOptions& options, int threads) {
    const Matrix<T> factor =
        starting_factor<T>(mode, workspace_.shape()[mode], rank_, options, threads);
    columns_[mode] = Columns(gram_of(factor, threads));
    workspace_.set_factor(mode, factor.view());
  }

  void update(std::size_t mode) {
    Columns others = product_without(mode);
    // Dividing by the last weights is what keeps the new columns' norms near 1.
    const double floor = std::sqrt(squared_norm_) * std::sqrt(kEpsilon);
    std::vector<double> before(rank_);
    std::vector<double> after(rank_);
    for (std::size_t r = 0; r < rank_; ++r) {
      before[r] = others.norms[r] > 0 ? 1 / others.norms[r] : 0;
      after[r] = 1 / std::max(weights_[r], floor);
    }
    RowRule rule = least_squares_rule(std::move(others.cosines), kEpsilon);
    scale_sides(rule.steps.front(), before, std::vector<double>(rank_, 1));
    scale_sides(rule.steps.back(), std::vector<double>(rank_, 1), after);

    ModeSummary summary = workspace_.update_mode(mode, rule);
    columns_[mode] = Columns(std::move(summary.gram));
    inner_product_ = 0;
    for (std::size_t r = 0; r < rank_; ++r) {
      weights_[r] = columns_[mode].norms[r] / after[r];
      inner_product_ += summary.column_dots[r] * before[r] / after[r];
    }
  }

  [[nodiscard]] double fit() const {
    const Columns all = product_without(columns_.size());
    double squared_residual = squared_norm_ - 2 * inner_product_;
    double magnitude = squared_norm_;
    for (std::size_t r = 0; r < rank_; ++r) {
      for (std::size_t s = 0; s < rank_; ++s) {
        const double term = weights_[r] * weights_[s] * all.cosines(r, s);
        squared_residual += term;
        magnitude += std::abs(term);
      }
    }
    // Past this much cancellation, too few digits are left to trust.
    if (squared_residual < 4 * std::sqrt(kEpsilon) * magnitude) {
      std::vector<double> weights(rank_);
      for (std::size_t r = 0; r < rank_; ++r)
        weights[r] = all.norms[r] > 0 ? weights_[r] / all.norms[r] : 0;
      squared_residual = workspace_.squared_residual(weights);
    }
    return 1 - std::sqrt(std::max(squared_residual, 0.0) / squared_norm_);
  }

  template <class Result>
  void finish(CpModel<Result>& model, int threads) const {
    std::vector<std::vector<double>> norms;
    for (std::size_t mode = 0; mode < columns_.size(); ++mode) {
      if constexpr (std::is_same_v<T, Result>) {
        model.factors.push_back(workspace_.take_factor(mode));
      } else {
        model.factors.push_back(converted<Result>(workspace_.take_factor(mode).view()));
      }
      norms.push_back(columns_[mode].norms);
    }
    std::vector<double> weights = weights_;
    for (double& weight : weights) weight /= workspace_.value_scale().scale;
    put_in_standard_form(model, weights, norms, threads);
  }

 private:
  static constexpr double kEpsilon = std::numeric_limits<T>::epsilon();

  // The columns of the other modes' Khatri-Rao product.
  [[nodiscard]] Columns product_without(std::size_t skipped) const {
    Columns product;
    product.norms.assign(rank_, 1);
    product.cosines = Matrix<double>(rank_, rank_, 1);
    for (std::size_t mode = 0; mode < columns_.size(); ++mode) {
      if (mode == skipped) continue;
      for (std::size_t r = 0; r < rank_; ++r) product.norms[r] *= columns_[mode].norms[r];
      const double* cosines = columns_[mode].cosines.data();
      for (std::size_t i = 0; i < rank_ * rank_; ++i) product.cosines.data()[i] *= cosines[i];
    }
    return product;
  }

  CpWorkspace<T>& workspace_;
  std::size_t rank_;
  double squared_norm_;
  std::vector<Columns> columns_;
  std::vector<double> weights_;  // For columns of unit norm.
  double inner_product_ = 0;     // Of the tensor and the model.
};

}  // namespace

void check_cp_arguments(const Shape& shape, std::size_t rank, const CpOptions& options) {
  check_shape(shape);
  if (shape.size() < 2) refuse("CP needs a tensor of order 2 or more");
  check_rank(rank);
  if (options.max_iters < 1) refuse("max_iters must be at least 1");
  if (!(options.tol >= 0)) refuse("tol is ", options.tol, ", but must be 0 or more");
  if (!options.mode_order.empty()) check_mode_order(options.mode_order, shape.size());
  if (!options.init.empty() && options.init.size() != shape.size()) {
    refuse("init has ", options.init.size(), " factors, but the tensor has ", shape.size(),
           " modes");
  }
  for (std::size_t mode = 0; mode < options.init.size(); ++mode) {
    check_matrix(options.init[mode], shape[mode], rank, concat("factor ", mode, " of init"));
  }
}

template <class T, class Result>
CpModel<Result> run_als(CpWorkspace<T>& workspace, std::size_t rank, const CpOptions& options,
                        int threads) {
  if (workspace.value_scale().squared_norm == 0)
    refuse("the tensor is all zeros: there is nothing to fit");
  const SerialBlas serial_blas;
  const ModeOrder modes =
      options.mode_order.empty() ? shortest_first(workspace.shape()) : options.mode_order;
  Als<T> als(workspace, rank);
  // The first update does not read its own mode's start.
  for (std::size_t i = 1; i < modes.size(); ++i) als.start(modes[i], options, threads);

  CpModel<Result> model;
  while (model.iterations < options.max_iters && model.stop_reason != StopReason::converged) {
    for (const std::size_t mode : modes) {
      if (options.check_interrupt) options.check_interrupt();
      als.update(mode);
    }
    const double previous = std::exchange(model.fit, als.fit());
    model.history.push_back(model.fit);
    if (++model.iterations > 1 && std::abs(model.fit - previous) < options.tol) {
      model.stop_reason = StopReason::converged;
    }
    if (options.progress) options.progress(model.iterations, model.fit);
  }
  als.finish(model, threads);
  return model;
}

template CpModel<float> run_als(CpWorkspace<float>&, std::size_t, const CpOptions&, int);
template CpModel<double> run_als<float, double>(CpWorkspace<float>&, std::size_t, const CpOptions&,
                                                int);
template CpModel<double> run_als(CpWorkspace<double>&, std::size_t, const CpOptions&, int);

}  // namespace modeweave::detail
