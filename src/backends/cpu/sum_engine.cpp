// The tensor is a CP model plus some cells. The model's share of an MTTKRP comes from the inner
// products of its columns with the factors', so it is never formed.
#include "backends/cpu/engines.hpp"
#include "backends/cpu/row_updates.hpp"
#include "backends/cpu/whole_factor_engine.hpp"
#include "core/blas.hpp"
#include "core/converted.hpp"
#include "sparse/cell_list.hpp"

namespace modeweave::detail {
namespace {

class SumEngine final : public WholeFactorEngine<double> {
 public:
  SumEngine(const CpView<double>& model, const Bitif& tensor, ValueScale values, int threads)
      : WholeFactorEngine(tensor.shape, values, model.weights.size(), threads),
        weights_(model.weights.begin(), model.weights.end()),
        cells_(tensor),
        overlaps_(tensor.order()) {
    for (double& weight : weights_) weight *= values.scale;
    for (double& value : cells_.values) value *= values.scale;
    for (const MatrixView<double>& factor : model.factors)
      fixed_.push_back(converted<double>(factor));
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* /*all*/) override {
    factor_changed(mode);
    const Rows<double> factor = rows_of(mode, Moment::mean);
    if (const auto* push = std::get_if<Extrapolation>(&rule))
      return extrapolate_rows(*push, factor, previous_[mode].data(), {}, threads_);
    const Matrix<double> sums =
        std::holds_alternative<Rescale>(rule) ? Matrix<double>() : mttkrp(mode);
    return apply_to_rows<double>(rule, factor, sums.data(), threads_);
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    Matrix<double> products(rank_, rank_, 1);
    for (std::size_t mode = 0; mode < factors_.size(); ++mode) {
      const MatrixView<double> factor = rows_of(mode, Moment::mean).view(0, shape()[mode], rank_);
      Matrix<double> gram(rank_, rank_);
      multiply(factor.transposed(), factor, gram.data(), rank_);
      for (std::size_t i = 0; i < rank_ * rank_; ++i) products.data()[i] *= gram.data()[i];
    }
    const Matrix<double> sums = mttkrp(0);
    long double sum = value_scale().squared_norm;
    for (std::size_t r = 0; r < rank_; ++r) {
      for (std::size_t s = 0; s < rank_; ++s) sum += weights[r] * weights[s] * products(r, s);
      for (std::size_t i = 0; i < sums.rows(); ++i)
        sum -= 2 * weights[r] * sums(i, r) * factors_[0](i, r);
    }
    return std::max(static_cast<double>(sum), 0.0);
  }

 private:
  void factor_changed(std::size_t mode) override { overlaps_[mode] = {}; }

  [[nodiscard]] Matrix<double> mttkrp(std::size_t mode) {
    Matrix<double> mixing(rank_, rank_);
    for (std::size_t r = 0; r < rank_; ++r) std::fill_n(&mixing(r, 0), rank_, weights_[r]);
    for (std::size_t m = 0; m < factors_.size(); ++m) {
      if (m == mode) continue;
      if (overlaps_[m].rows() == 0) {
        overlaps_[m] = Matrix<double>(rank_, rank_);
        multiply(fixed_[m].view().transposed(),
                 rows_of(m, Moment::mean).view(0, fixed_[m].rows(), rank_), overlaps_[m].data(),
                 rank_);
      }
      for (std::size_t i = 0; i < rank_ * rank_; ++i) mixing.data()[i] *= overlaps_[m].data()[i];
    }
    Matrix<double> sums(shape()[mode], stride_, 0);
    multiply(fixed_[mode].view(), mixing.view(), sums.data(), stride_);
    std::vector<double> terms(rank_);
    for (std::size_t cell = 0; cell < cells_.values.size(); ++cell) {
      std::ranges::fill(terms, cells_.values[cell]);
      cells_.apply_rows(factors_, cell, mode, terms);
      double* const row = &sums(cells_.indices[mode][cell], 0);
      for (std::size_t r = 0; r < rank_; ++r) row[r] += terms[r];
    }
    return sums;
  }

  std::vector<double> weights_;
  std::vector<Matrix<double>> fixed_;
  CellList cells_;
  std::vector<Matrix<double>> overlaps_;  // Of the fixed columns with the factors'. Empty if stale.
};

}  // namespace

std::unique_ptr<Engine<double>> make_sum_engine(const CpView<double>& model, const Bitif& tensor,
                                                ValueScale values, int threads) {
  return std::make_unique<SumEngine>(model, tensor, values, threads);
}

}  // namespace modeweave::detail
