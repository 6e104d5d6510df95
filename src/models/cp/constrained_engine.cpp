#include "models/cp/constrained_engine.hpp"

#include <map>

#include "core/converted.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "objective/prox/orthogonal.hpp"
#include "objective/prox/proximal_operator.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kColumnSweeps = 4;

// Each row's loss, as a' H a / 2 - right' a + l1' |a|. H has only its upper triangle.
struct RowQuadratics {
  Rows<const double> matrices;  // With a stride of zero, the rows share one.
  std::size_t matrix_stride;
  Rows<const double> rights;
  const double* l1;

  [[nodiscard]] double curvature(std::size_t i, std::size_t r) const {
    return matrices[i][r * matrix_stride + r];
  }
  // The best number r, given the rest of the row.
  [[nodiscard]] double best(std::size_t i, std::size_t r, std::span<const double> row) const {
    return best_number(matrices[i], rights[i], matrix_stride, row.size(), r, row.data(), l1[r],
                       false);
  }
};

auto adding_into(std::vector<double>& totals) {
  return [&totals](std::size_t i, double number) { totals[i] += number; };
}

template <class T>
class ConstrainedEngine final : public Engine<T> {
 public:
  ConstrainedEngine(std::unique_ptr<Engine<T>> inner, const Fit& fit, std::function<double()> noise,
                    Strengths& strengths)
      : Engine<T>(inner->shape(), inner->value_scale()),
        inner_(std::move(inner)),
        rank_(fit.rank),
        threads_(fit.threads),
        noise_(std::move(noise)),
        strengths_(strengths) {
    for (const Constraint& constraint : fit.options.constraints) {
      if (!shapes_columns(constraint)) continue;
      const Index rows = this->shape()[constraint.mode];
      const Matrix<double> zeros(rows, rank_, 0);
      held_.emplace(constraint.mode, Held{{constraint, is_nonnegative(fit.options, constraint.mode),
                                           fit.options.smoothness, rows, this->value_scale().scale},
                                          zeros,
                                          zeros,
                                          zeros});
    }
  }

  void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) override {
    Matrix<double>* const own = held(mode, moment);
    if (own != nullptr) *own = converted<double>(factor);
    if (own == nullptr || moment == Moment::mean) inner_->set_factor(mode, factor, moment);
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment moment, const T* absent) override {
    const Matrix<double>* const own = held(mode, moment);
    return own != nullptr ? converted<T>(own->view()) : inner_->take_factor(mode, moment, absent);
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* part) override {
    if (!held_.contains(mode)) return inner_->update(mode, rule, part);
    Held& own = held_.at(mode);
    UpdateSummary summary =
        std::visit([&](const auto& chosen) { return apply(mode, own, chosen, part); }, rule);
    if (!own.strengths.empty()) strengths_[mode] = own.strengths;
    // Both copies are rounded, so that a checkpoint changes nothing.
    set_factor(mode, converted<T>(own.mean.view()).view(), Moment::mean);
    return summary;
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    return inner_->squared_residual(weights);
  }
  [[nodiscard]] LossSums loss_sum(LossFunction loss, const Bitif* part) override {
    return inner_->loss_sum(loss, part);
  }
  void back_up() override {
    inner_->back_up();
    for (auto& [mode, own] : held_) own.backup = own.mean;
  }
  void swap_with_backup() override {
    inner_->swap_with_backup();
    for (auto& [mode, own] : held_) std::swap(own.backup, own.mean);
  }

 private:
  // The inner engine may keep no row for an empty slice, which its neighbours give a value.
  struct Held {
    ProximalOperator prox;
    Matrix<double> mean;
    Matrix<double> previous;
    Matrix<double> backup;
    std::vector<double> strengths = {};

    void shape(std::size_t r, ProximalOperator::Column& column, std::span<double> values,
               double noise) {
      prox.shape(column, values, noise);
      if (column.strength == 0) return;
      strengths.resize(mean.cols());
      strengths[r] = column.strength;
    }

    // Of number(index).
    template <class Number>
    [[nodiscard]] std::vector<double> by_position(const Number& number) const {
      std::vector<double> numbers;
      numbers.reserve(mean.rows());
      for (const std::size_t i : prox.order()) numbers.push_back(number(i));
      return numbers;
    }
    void set_column(std::size_t r, const std::vector<double>& values) {
      for (std::size_t k = 0; k < values.size(); ++k) mean(prox.order()[k], r) = values[k];
    }
    // Goes this fraction of the way back to `old`, and then restores what must hold exactly.
    void project(const Matrix<double>& old, double damping) {
      const std::vector<double> even(mean.rows(), 1);
      for (std::size_t r = 0; r < mean.cols(); ++r) {
        std::vector<double> values = by_position(
            [&](std::size_t i) { return mean(i, r) + damping * (old(i, r) - mean(i, r)); });
        prox.project(even, values);
        set_column(r, values);
      }
      if (prox.is_orthogonal())
        make_orthogonal(mean, Matrix<double>(mean), std::vector<double>(mean.cols(), 1));
    }
  };

  Matrix<double>* held(std::size_t mode, Moment moment) {
    const auto found = held_.find(mode);
    if (found == held_.end() || moment == Moment::variance) return nullptr;
    return moment == Moment::mean ? &found->second.mean : &found->second.previous;
  }

  void descend(Held& own, const RowQuadratics& loss, std::size_t sweeps) const {
    if (own.prox.is_orthogonal()) {
      return descend_orthogonally(
          own.mean, loss.rights, [&](std::size_t i, std::size_t r, std::size_t s) {
            return loss.matrices[i][std::min(r, s) * loss.matrix_stride + std::max(r, s)];
          });
    }
    const double noise = noise_();
    std::vector<ProximalOperator::Column> columns;
    for (std::size_t r = 0; r < rank_; ++r) {
      columns.push_back(ProximalOperator::column_with(
          own.by_position([&](std::size_t i) { return loss.curvature(i, r); })));
    }
    for (std::size_t step = 0; step < std::min(sweeps, kColumnSweeps) * rank_; ++step) {
      const std::size_t r = step % rank_;
      std::vector<double> values = own.by_position([&](std::size_t i) {
        return columns[r].mean_curvature > 0 ? loss.best(i, r, {&own.mean(i, 0), rank_})
                                             : own.mean(i, r);
      });
      // If the other modes have lost this component, the column as it is lets it come back.
      columns[r].mean_curvature > 0 ? own.shape(r, columns[r], values, noise)
                                    : own.prox.project(columns[r].weights, values);
      own.set_column(r, values);
    }
  }

  UpdateSummary apply(std::size_t mode, Held& own, const ProximalStep& rule, const Bitif* part) {
    const Matrix<double> sums = inner_->slice_sums(mode, rule, part);
    const MatrixView<double> coefficients{rule.coefficients, rank_ + 2, rank_};
    Matrix<double> matrix(rank_, rank_);
    std::vector<double> l1(rank_);
    for (std::size_t r = 0; r < rank_; ++r) {
      const double diagonal = coefficients(rank_, r) > 0 ? 1 / coefficients(rank_, r) : 0;
      for (std::size_t s = r; s < rank_; ++s)
        matrix(r, s) = diagonal * (r == s ? 1 : coefficients(r, s));
      l1[r] = diagonal * coefficients(rank_ + 1, r);
    }
    descend(own, {{matrix.data(), 1, 0}, rank_, {sums.data(), sums.rows(), rank_}, l1.data()},
            rule.sweeps);
    std::vector<double> totals(rule.total_count());
    for (std::size_t i = 0; i < sums.rows(); ++i)
      rule.add_totals(&own.mean(i, 0), &sums(i, 0), adding_into(totals));
    return {totals, gram_of(own.mean.view(), threads_)};
  }

  UpdateSummary apply(std::size_t mode, Held& own, const PosteriorStep& rule, const Bitif* part) {
    const NormalEquations layout(rank_, padded_stride<T>(rank_));
    Matrix<double> sums = inner_->slice_sums(mode, rule, part);
    const std::size_t rows = sums.rows();
    Matrix<double> variances(rows, rank_);
    for (std::size_t i = 0; i < rows; ++i)
      rule.add_penalties(&own.mean(i, 0), &variances(i, 0), &sums(i, 0), layout);
    const Matrix<double> old = own.mean;
    descend(own,
            {{sums.data(), rows, sums.cols()},
             layout.stride,
             {&sums(0, layout.right_side()), rows, sums.cols()},
             rule.coefficients + 2 * rank_},
            kColumnSweeps);
    if (rule.damping != 0) own.project(old, rule.damping);
    std::vector<double> totals(rule.total_count());
    for (std::size_t i = 0; i < rows; ++i)
      rule.conclude(&own.mean(i, 0), &variances(i, 0), &sums(i, 0), layout, adding_into(totals));
    inner_->set_factor(mode, converted<T>(std::move(variances)).view(), Moment::variance);
    return {totals};
  }

  // The step is one of gradient descent, with each number over its column's exposure as its length.
  UpdateSummary apply(std::size_t mode, Held& own, const MultiplicativeStep& rule,
                      const Bitif* part) {
    constexpr double kDamping = 0.1;
    constexpr double kLeastLength = 1e-3;  // Of the column's mean.
    const Matrix<double> sums = inner_->slice_sums(mode, rule, part);
    const Matrix<double> old = own.mean;
    const std::vector<double> old_sums = column_sums(old.view());
    for (std::size_t i = 0; i < sums.rows(); ++i)
      rule.apply(&own.mean(i, 0), &sums(i, 0), [](auto...) {});
    for (std::size_t r = 0; r < rank_; ++r) {
      if (!(old_sums[r] * rule.coefficients[r] > 0)) continue;
      const double least = kLeastLength * old_sums[r] / static_cast<double>(old.rows());
      ProximalOperator::Column column = ProximalOperator::column_with(own.by_position(
          [&](std::size_t i) { return rule.coefficients[r] / (old(i, r) + least); }));
      std::vector<double> values = own.by_position([&](std::size_t i) { return own.mean(i, r); });
      own.shape(r, column, values, noise_());
      own.set_column(r, values);
    }
    own.project(old, kDamping);
    std::vector<double> totals = column_sums(own.mean.view());
    totals.resize(rule.total_count());
    for (std::size_t i = 0; i < old.rows() * rank_; ++i)
      totals[rank_ + i % rank_] += std::max(own.mean.data()[i] - old.data()[i], 0.0);
    return {totals};
  }

  UpdateSummary apply(std::size_t /*mode*/, Held& own, const Extrapolation& rule,
                      const Bitif* /*all*/) {
    for (std::size_t i = 0; i < own.mean.rows(); ++i)
      rule.apply(&own.mean(i, 0), &own.previous(i, 0), [](auto...) {});
    own.previous = converted<double>(converted<T>(std::move(own.previous)));
    own.project(own.mean, 0);
    std::vector<double> totals(rank_);
    for (std::size_t i = 0; i < own.mean.rows() * rank_; ++i)
      totals[i % rank_] += std::abs(own.mean.data()[i]);
    return {totals, gram_of(own.mean.view(), threads_)};
  }

  UpdateSummary apply(std::size_t /*mode*/, Held& own, const Rescale& rule, const Bitif* /*all*/) {
    scale_columns(own.mean.data(), own.mean.rows(), rank_, {rule.coefficients, rank_});
    return {};
  }

  UpdateSummary apply(std::size_t /*mode*/, Held& /*own*/, const LinearSolve& /*rule*/,
                      const Bitif* /*all*/) {
    throw std::logic_error("a constrained mode has no linear solve");
  }

  std::unique_ptr<Engine<T>> inner_;
  std::size_t rank_;
  int threads_;
  std::function<double()> noise_;
  Strengths& strengths_;
  std::map<std::size_t, Held> held_;
};

}  // namespace

template <class T>
std::unique_ptr<Engine<T>> with_constraints(std::unique_ptr<Engine<T>> engine, const Fit& fit,
                                            std::function<double()> noise_variance,
                                            Strengths& strengths) {
  if (std::ranges::none_of(fit.options.constraints, shapes_columns)) return engine;
  return std::make_unique<ConstrainedEngine<T>>(std::move(engine), fit, std::move(noise_variance),
                                                strengths);
}

template std::unique_ptr<Engine<float>> with_constraints(std::unique_ptr<Engine<float>>, const Fit&,
                                                         std::function<double()>, Strengths&);
template std::unique_ptr<Engine<double>> with_constraints(std::unique_ptr<Engine<double>>,
                                                          const Fit&, std::function<double()>,
                                                          Strengths&);

}  // namespace modeweave::detail
