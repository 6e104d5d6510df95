#include <limits>

#include "backends/cpu/dense_products.hpp"
#include "backends/cpu/engines.hpp"
#include "backends/cpu/row_solver.hpp"
#include "backends/cpu/row_updates.hpp"
#include "backends/cpu/whole_factor_engine.hpp"
#include "core/converted.hpp"
#include "engine/value_scale.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

template <class T>
ValueScale measure_cells(const DenseView<T>& tensor, int threads) {
  const auto cells = static_cast<std::size_t>(cells_in(tensor.shape));
  // The scale goes into a Khatri-Rao product, which must stay well within T's range.
  const int max_exponent = std::numeric_limits<T>::max_exponent * 3 / 4;
  return measure_values(
      ceil_div(cells, kBlockCapacity), max_exponent, threads, [&](std::size_t batch, double* out) {
        const std::size_t count = std::min(kBlockCapacity, cells - batch * kBlockCapacity);
        std::copy_n(tensor.data + batch * kBlockCapacity, count, out);
        return count;
      });
}

template <class T>
class DenseEngine final : public WholeFactorEngine<T> {
  using Base = WholeFactorEngine<T>;
  using Base::rank_, Base::stride_, Base::threads_;

 public:
  DenseEngine(const DenseView<T>& tensor, std::size_t rank, int threads)
      : Base(tensor.shape, measure_cells(tensor, threads), rank, threads),
        products_(tensor, this->value_scale().scale, rank, threads),
        solver_(rank, static_cast<std::size_t>(products_.threads())) {
    threads_ = products_.threads();
    for (const Matrix<T>& factor : this->factors_) rows_.push_back(factor.data());
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* /*all*/) override {
    factor_changed(mode);
    const Rows<T> factor = this->rows_of(mode, Moment::mean);
    if (const auto* linear = std::get_if<LinearSolve>(&rule)) {
      solver_.start(*linear);
      products_.mttkrp(
          mode, rows_.data(), factor.data,
          [&](std::size_t slot, T* rows, std::size_t count) { solver_.solve(slot, rows, count); });
      return solver_.summary();
    }
    if (const auto* push = std::get_if<Extrapolation>(&rule))
      return extrapolate_rows(*push, factor, this->previous_[mode].data(), {}, threads_);
    Matrix<T> sums;
    if (std::holds_alternative<ProximalStep>(rule)) {
      sums = Matrix<T>(factor.count, stride_);
      products_.mttkrp(mode, rows_.data(), sums.data());
    } else if (!std::holds_alternative<Rescale>(rule)) {
      this->lacking();
    }
    return apply_to_rows<T>(rule, factor, sums.data(), threads_);
  }

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& /*rule*/,
                                          const Bitif* /*all*/) override {
    Matrix<T> sums(this->shape()[mode], stride_);
    products_.mttkrp(mode, rows_.data(), sums.data());
    return converted<double>(
        Rows<T>{sums.data(), sums.rows(), stride_}.view(0, sums.rows(), rank_));
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    return products_.squared_residual(rows_.data(), weights);
  }

 private:
  void factor_changed(std::size_t mode) override { products_.factor_changed(mode); }

  DenseProducts<T> products_;
  RowSolver<T> solver_;
  std::vector<const T*> rows_;
};

}  // namespace

template <class T>
std::unique_ptr<Engine<T>> make_dense_engine(const DenseView<T>& tensor, std::size_t rank,
                                             int threads) {
  return std::make_unique<DenseEngine<T>>(tensor, rank, threads);
}

template std::unique_ptr<Engine<float>> make_dense_engine(const DenseView<float>&, std::size_t,
                                                          int);
template std::unique_ptr<Engine<double>> make_dense_engine(const DenseView<double>&, std::size_t,
                                                           int);

}  // namespace modeweave::detail
