#include "backends/cpu/dense_products.hpp"
#include "backends/cpu/engines.hpp"
#include "backends/cpu/row_solver.hpp"
#include "backends/cpu/row_updates.hpp"
#include "backends/cpu/whole_factor_engine.hpp"
#include "core/converted.hpp"
#include "core/thin_product.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

// The rules, on any MTTKRP.
template <class T>
class ArrayEngine : public WholeFactorEngine<T> {
  using Base = WholeFactorEngine<T>;

 public:
  ArrayEngine(const Shape& shape, ValueScale values, std::size_t rank, int threads)
      : Base(shape, values, rank, threads), solver_(rank, static_cast<std::size_t>(threads)) {}

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* /*all*/) final {
    const Rows<T> factor = this->rows_of(mode, Moment::mean);
    this->factor_changed(mode);
    if (const auto* linear = std::get_if<LinearSolve>(&rule)) {
      solver_.start(*linear);
      mttkrp(mode, factor.data, [&](std::size_t slot, T* rows, std::size_t count) {
        solver_.solve(slot, rows, count);
      });
      return solver_.summary();
    }
    if (const auto* push = std::get_if<Extrapolation>(&rule))
      return extrapolate_rows(*push, factor, this->previous_[mode].data(), {}, threads_);
    Matrix<T> sums;
    if (std::holds_alternative<ProximalStep>(rule)) {
      sums = Matrix<T>(factor.count, stride_);
      mttkrp(mode, sums.data(), {});
    } else if (!std::holds_alternative<Rescale>(rule)) {
      this->lacking();
    }
    return apply_to_rows<T>(rule, factor, sums.data(), threads_);
  }

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& /*rule*/,
                                          const Bitif* /*all*/) final {
    Matrix<T> sums(this->shape()[mode], stride_);
    mttkrp(mode, sums.data(), {});
    return converted<double>(
        Rows<T>{sums.data(), sums.rows(), stride_}.view(0, sums.rows(), rank_));
  }

 protected:
  using Base::rank_, Base::stride_, Base::threads_;
  using FinishRows = typename DenseProducts<T>::FinishRows;

  virtual void mttkrp(std::size_t mode, T* result, const FinishRows& finish) = 0;

 private:
  RowSolver<T> solver_;
};

template <class T>
class DenseEngine final : public ArrayEngine<T> {
 public:
  // Of the values' squares, `lost` lies outside the array.
  DenseEngine(const DenseView<T>& array, double scale, ValueScale values, double lost,
              std::size_t rank, int threads)
      : ArrayEngine<T>(array.shape, values, rank, threads),
        products_(array, scale, rank, threads),
        lost_(lost) {
    for (const Matrix<T>& factor : this->factors_) rows_.push_back(factor.data());
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    return lost_ + products_.squared_residual(rows_.data(), weights);
  }

 private:
  void factor_changed(std::size_t mode) override { products_.factor_changed(mode); }
  void mttkrp(std::size_t mode, T* result,
              const typename ArrayEngine<T>::FinishRows& finish) override {
    products_.mttkrp(mode, rows_.data(), result, finish);
  }

  DenseProducts<T> products_;
  double lost_;
  std::vector<const T*> rows_;
};

// The factors are whole, so that bounds and shapes apply. Their projections meet the core.
class CompressedEngine final : public ArrayEngine<double> {
 public:
  CompressedEngine(const Compression& tensor, ValueScale values, double lost, std::size_t rank,
                   int threads)
      : ArrayEngine(tensor.shape, values, rank, threads),
        tensor_(tensor),
        products_(tensor.core.view(), 1, rank, threads),
        lost_(lost),
        is_current_(tensor.shape.size()) {
    for (std::size_t mode = 0; mode < factors_.size(); ++mode) {
      projections_.emplace_back(tensor.bases[mode].rows(), stride_, 0.0);
      rows_.push_back((is_whole(mode) ? factors_ : projections_)[mode].data());
    }
  }

  // It leaves out the model's part outside the bases, which is next to nothing if the fit is close.
  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    project_all_but(factors_.size());
    return lost_ + products_.squared_residual(rows_.data(), weights);
  }

 private:
  [[nodiscard]] bool is_whole(std::size_t mode) const { return tensor_.bases[mode].rows() == 0; }

  void factor_changed(std::size_t mode) override {
    products_.factor_changed(mode);
    is_current_[mode] = false;
  }

  void project_all_but(std::size_t skipped) {
    for (std::size_t mode = 0; mode < factors_.size(); ++mode) {
      if (mode == skipped || is_current_[mode] || is_whole(mode)) continue;
      multiply_thin(tensor_.bases[mode].view(), factors_[mode].view(), projections_[mode].data(),
                    stride_);
      is_current_[mode] = true;
    }
  }

  void mttkrp(std::size_t mode, double* result, const FinishRows& finish) override {
    project_all_but(mode);
    if (is_whole(mode)) return products_.mttkrp(mode, rows_.data(), result, finish);
    is_current_[mode] = false;
    products_.mttkrp(mode, rows_.data(), projections_[mode].data());
    multiply_thin(tensor_.bases[mode].view().transposed(), projections_[mode].view(), result,
                  stride_);
    if (finish) finish(0, result, shape()[mode]);
  }

  const Compression& tensor_;
  DenseProducts<double> products_;
  double lost_;
  std::vector<bool> is_current_;
  std::vector<Matrix<double>> projections_;
  std::vector<const double*> rows_;
};

// Threads cost a small array more than they save.
int threads_for(const Shape& shape, std::size_t rank, int threads) {
  return cells_in(shape) * static_cast<double>(rank) < 1e6 ? 1 : blas_callers(threads);
}

template <class T>
class CpuDenseBackend final : public DenseBackend<T> {
 public:
  CpuDenseBackend(const DenseView<T>& x, int threads)
      : x_(x), threads_(threads), values_(measure_values(x, threads)) {}

  [[nodiscard]] ValueScale values() const override { return values_; }
  [[nodiscard]] DenseView<T> on_host() override { return x_; }
  [[nodiscard]] Compression compressed(const Shape& sizes, std::uint64_t seed) override {
    return compress(x_, values_.scale, sizes, seed, threads_);
  }
  [[nodiscard]] std::unique_ptr<Engine<T>> cp_engine(std::size_t rank) override {
    return make_dense_engine(x_, values_, rank, threads_);
  }
  [[nodiscard]] std::unique_ptr<Engine<double>> tucker_engine() override {
    return make_dense_tucker_engine(x_, values_.scale, values_, threads_);
  }

 private:
  DenseView<T> x_;
  int threads_;
  ValueScale values_;
};

}  // namespace

template <class T>
std::unique_ptr<DenseBackend<T>> make_cpu_dense_backend(const DenseView<T>& x, int threads) {
  return std::make_unique<CpuDenseBackend<T>>(x, threads);
}

template std::unique_ptr<DenseBackend<float>> make_cpu_dense_backend(const DenseView<float>&, int);
template std::unique_ptr<DenseBackend<double>> make_cpu_dense_backend(const DenseView<double>&,
                                                                      int);

template <class T>
std::unique_ptr<Engine<T>> make_dense_engine(const DenseView<T>& tensor, ValueScale values,
                                             std::size_t rank, int threads) {
  return std::make_unique<DenseEngine<T>>(tensor, values.scale, values, 0, rank,
                                          threads_for(tensor.shape, rank, threads));
}

template std::unique_ptr<Engine<float>> make_dense_engine(const DenseView<float>&, ValueScale,
                                                          std::size_t, int);
template std::unique_ptr<Engine<double>> make_dense_engine(const DenseView<double>&, ValueScale,
                                                           std::size_t, int);

std::unique_ptr<Engine<double>> make_core_engine(const Compression& tensor, ValueScale values,
                                                 bool has_whole_factors, std::size_t rank,
                                                 int threads) {
  const Buffer<double>& cells = tensor.core.cells;
  const double kept = std::inner_product(cells.begin(), cells.end(), cells.begin(), 0.0);
  values.squared_norm = std::max(values.squared_norm, kept);
  const double lost = values.squared_norm - kept;
  threads = threads_for(tensor.core.shape, rank, threads);
  if (has_whole_factors)
    return std::make_unique<CompressedEngine>(tensor, values, lost, rank, threads);
  return std::make_unique<DenseEngine<double>>(tensor.core.view(), 1, values, lost, rank, threads);
}

}  // namespace modeweave::detail
