// Normalising a factor would take a second pass over it. So the workspace's columns keep norms near
// 1 rather than exactly 1, and the small matrices here make up the difference.
#include <cmath>
#include <limits>

#include "core/blas.hpp"
#include "cp/columns.hpp"
#include "cp/finish.hpp"
#include "cp/iterate.hpp"
#include "cp/least_squares.hpp"
#include "cp/methods.hpp"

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
class Als final : public Method {
 public:
  Als(CpWorkspace<T>& workspace, const Fit& fit)
      : workspace_(workspace),
        fit_(fit),
        rank_(fit.rank),
        squared_norm_(workspace.value_scale().squared_norm),
        columns_(workspace.shape().size(), Columns(Matrix<double>(rank_, rank_, 0))),
        weights_(rank_, std::sqrt(squared_norm_)) {
    const Shape& shape = workspace.shape();
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      // The first update does not read its own mode's start.
      if (mode == fit.free_modes(shape)[0]) continue;
      const Matrix<T> factor = starting_factor<T>(mode, shape[mode], fit);
      columns_[mode] = Columns(gram_of(factor.view(), fit.threads));
      workspace_.set_factor(mode, factor.view());
    }
  }

  void update(std::size_t mode) override {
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

  double end_iteration(std::span<const double> /*history*/) override {
    Columns all = product_without(columns_.size());
    scale_sides(all.cosines, weights_, weights_);
    std::vector<double> weights(rank_);
    for (std::size_t r = 0; r < rank_; ++r)
      weights[r] = all.norms[r] > 0 ? weights_[r] / all.norms[r] : 0;
    return fit_of(workspace_, weights, all.cosines, inner_product_);
  }

  void keep_state(SavedState& state) override {
    state.keep(weights_.data(), rank_);
    for (std::size_t mode = 0; mode < columns_.size(); ++mode) {
      state.keep_factor(workspace_, mode, rank_);
      state.keep(columns_[mode].norms.data(), rank_);
      state.keep(columns_[mode].cosines.data(), rank_ * rank_);
    }
  }

  RawModel<T> finish(Course course) {
    RawModel<T> model = take_model(workspace_, std::move(course), fit_);
    for (const Columns& columns : columns_) model.norms.push_back(columns.norms);
    for (const double weight : weights_)
      model.weights.push_back(weight / workspace_.value_scale().scale);
    return model;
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
  const Fit& fit_;
  std::size_t rank_;
  double squared_norm_;
  std::vector<Columns> columns_;
  std::vector<double> weights_;  // For columns of unit norm.
  double inner_product_ = 0;     // Of the tensor and the model.
};

}  // namespace

template <class T>
RawModel<T> fit_als(CpWorkspace<T>& workspace, const Fit& fit) {
  require_nonzero(workspace.value_scale());
  const SerialBlas serial_blas;
  Als<T> als(workspace, fit);
  return als.finish(iterate(als, {workspace.shape(), workspace.value_scale(), sizeof(T)}, fit));
}

template RawModel<float> fit_als(CpWorkspace<float>&, const Fit&);
template RawModel<double> fit_als(CpWorkspace<double>&, const Fit&);

}  // namespace modeweave::detail
