#include <limits>

#include "backends/cpu/dense_products.hpp"
#include "backends/cpu/engines.hpp"
#include "backends/cpu/row_solver.hpp"
#include "backends/cpu/row_updates.hpp"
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
class DenseEngine final : public Engine<T> {
 public:
  DenseEngine(const DenseView<T>& tensor, std::size_t rank, int threads)
      : Engine<T>(tensor.shape, measure_cells(tensor, threads)),
        rank_(rank),
        stride_(padded_stride<T>(rank)),
        products_(tensor, this->value_scale().scale, rank, threads),
        threads_(products_.threads()),
        solver_(rank, static_cast<std::size_t>(threads_)) {
    for (const Index dimension : shape_) factors_.emplace_back(dimension, stride_, T{0});
    for (const Matrix<T>& factor : factors_) rows_.push_back(factor.data());
    previous_ = factors_;
  }

  void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) override {
    pad_rows(factor, Level::whole(mode, shape_[mode]), rows_of(mode, moment), threads_);
    products_.factor_changed(mode);
  }

  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment moment,
                                      const T* /*absent*/) override {
    return unpad_rows(rows_of(mode, moment), rank_, Level::whole(mode, shape_[mode]), threads_);
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* /*all*/) override {
    products_.factor_changed(mode);
    const Rows<T> factor{factors_[mode].data(), shape_[mode], stride_};
    if (const auto* linear = std::get_if<LinearSolve>(&rule)) {
      solver_.start(*linear);
      products_.mttkrp(
          mode, rows_.data(), factor.data,
          [&](std::size_t slot, T* rows, std::size_t count) { solver_.solve(slot, rows, count); });
      return solver_.summary();
    }
    if (const auto* push = std::get_if<Extrapolation>(&rule))
      return extrapolate_rows(*push, factor, previous_[mode].data(), {}, threads_);
    Matrix<T> sums;
    if (std::holds_alternative<ProximalStep>(rule)) {
      sums = Matrix<T>(shape_[mode], stride_);
      products_.mttkrp(mode, rows_.data(), sums.data());
    } else if (!std::holds_alternative<Rescale>(rule)) {
      this->lacking();
    }
    return apply_to_rows<T>(rule, factor, sums.data(), threads_);
  }

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& /*rule*/,
                                          const Bitif* /*all*/) override {
    Matrix<T> sums(shape_[mode], stride_);
    products_.mttkrp(mode, rows_.data(), sums.data());
    return converted<double>(
        Rows<T>{sums.data(), sums.rows(), stride_}.view(0, sums.rows(), rank_));
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    return products_.squared_residual(rows_.data(), weights);
  }

 private:
  T* rows_of(std::size_t mode, Moment moment) {
    if (moment == Moment::variance) this->lacking();
    return (moment == Moment::mean ? factors_ : previous_)[mode].data();
  }

  const Shape& shape_ = this->shape();
  std::size_t rank_;
  std::size_t stride_;
  DenseProducts<T> products_;
  int threads_;
  RowSolver<T> solver_;
  std::vector<Matrix<T>> factors_;
  std::vector<const T*> rows_;
  std::vector<Matrix<T>> previous_;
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
