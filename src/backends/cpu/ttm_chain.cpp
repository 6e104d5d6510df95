#include "backends/cpu/engines.hpp"
#include "backends/cpu/kernel_table.hpp"
#include "backends/cpu/slice_bands.hpp"
#include "core/blas.hpp"

namespace modeweave::detail {
namespace {

template <class T>
struct PaddedFactor {
  std::size_t rank;
  Matrix<T> rows = {};

  void set(MatrixView<double> factor, const Level& level, int threads) {
    if (rows.rows() == 0) rows = Matrix<T>(level.rows(), padded_stride<T>(rank));
    pad_rows(factor, level, rows.data(), threads);
  }
};

// Adds a piece of a slice to its row of Y. Nonzeros of one fiber are first summed along the last
// level, as in TTM, so that they share one outer product.
template <class T>
class KroneckerSum {
 public:
  KroneckerSum(const std::vector<PaddedFactor<T>>& factors, std::size_t level) {
    for (const PaddedFactor<T>& factor : factors) {
      if (&factor != &factors[level]) others_.push_back(&factor);
    }
    last_ = others_.size() - 1;
    for (std::size_t m = 0; m < last_; ++m) left_size_ *= others_[m]->rank;
    left_stride_ = padded_stride<double>(left_size_);
    stride_ = padded_stride<T>(others_[last_]->rank);
  }

  [[nodiscard]] SliceWork work() const {
    return {left_stride_ * stride_, kSlicePiece * (left_stride_ + stride_) * sizeof(T),
            std::cref(*this)};
  }

  void operator()(const SlicePiece& piece, void* scratch, double* sums) const {
    T* const left = static_cast<T*>(scratch);
    T* const right = left + kSlicePiece * left_stride_;
    Index fibers[kSlicePiece];
    std::size_t count = 0;
    for (std::size_t i = 0; i < piece.count; ++i) {
      bool is_new = i == 0;
      for (std::size_t m = 0; m < last_ && !is_new; ++m)
        is_new = piece.rows[m][i] != piece.rows[m][i - 1];
      if (is_new) multiply_out(piece, i, left + count++ * left_stride_);
      fibers[i] = static_cast<Index>(count - 1);
    }
    std::fill_n(right, count * stride_, T{0});
    kernels_.add_rows(piece.count, piece.values, piece.rows[last_], others_[last_]->rows.data(),
                      fibers, right, stride_);
    kernels_.add_outer(left, left_stride_, right, stride_, count, sums);
  }

  // Closes the gaps that padding left.
  [[nodiscard]] Rows<double> compacted(Rows<double> sums) const {
    const std::size_t rank = others_[last_]->rank;
    double* out = sums.data;
    for (std::size_t row = 0; left_size_ * rank != sums.stride && row < sums.count; ++row) {
      for (std::size_t i = 0; i < left_size_; ++i, out += rank)
        std::memmove(out, sums[row] + i * stride_, rank * sizeof(double));
    }
    return {sums.data, sums.count, left_size_ * rank};
  }

 private:
  // The Kronecker product of a nonzero's rows in all other levels but the last.
  void multiply_out(const SlicePiece& piece, std::size_t entry, T* out) const {
    if (last_ == 0) {
      out[0] = 1;
      return;
    }
    std::size_t size = others_[last_ - 1]->rank;
    std::copy_n(&others_[last_ - 1]->rows(piece.rows[last_ - 1][entry], 0), size, out);
    for (std::size_t m = last_ - 1; m-- > 0; size *= others_[m]->rank) {
      const T* row = &others_[m]->rows(piece.rows[m][entry], 0);
      for (std::size_t r = others_[m]->rank; r-- > 0;) {
        const T multiplier = row[r];
        for (std::size_t i = 0; i < size; ++i) out[r * size + i] = multiplier * out[i];
      }
    }
  }

  const TypedKernels<T>& kernels_ = kernels_for<T>();
  std::vector<const PaddedFactor<T>*> others_;
  std::size_t last_;
  std::size_t left_size_ = 1;
  std::size_t left_stride_;
  std::size_t stride_;
};

// Y comes a band of rows at a time.
template <class T>
class BandedChain final : public TtmChain {
 public:
  BandedChain(const Bitif& tensor, double scale, const std::vector<std::size_t>& ranks, int threads)
      : tensor_(tensor), scale_(scale), threads_(blas_callers(threads)) {
    for (const Level& level : tensor.levels) factors_.push_back({ranks[level.mode]});
  }

  [[nodiscard]] ModeOrder mode_order() const override {
    ModeOrder modes;
    for (const Level& level : tensor_.levels) modes.push_back(level.mode);
    return modes;
  }
  [[nodiscard]] std::size_t stored_rows(std::size_t mode) const override {
    return tensor_.levels[tensor_.level_of(mode)].rows();
  }
  void set_factor(std::size_t mode, MatrixView<double> factor) override {
    const std::size_t level = tensor_.level_of(mode);
    factors_[level].set(factor, tensor_.levels[level], threads_);
  }

  void leave_out(std::size_t mode, bool keep) override {
    level_ = tensor_.level_of(mode);
    width_ = 1;
    for (std::size_t l = 0; l < factors_.size(); ++l) width_ *= l == level_ ? 1 : factors_[l].rank;
    kept_ = {};
    if (!keep) return;
    Matrix<double> y(stored_rows(mode), width_);
    for_each_band([&](const SliceBand& band) {
      std::copy_n(band.sums.data, band.sums.count * width_, &y(band.first_row, 0));
    });
    kept_ = std::move(y);
  }

  [[nodiscard]] Matrix<double> times(MatrixView<double> rows) override {
    const Level& level = tensor_.levels[level_];
    Matrix<double> result(rows.rows, level.dimension, 0);
    for_each_band([&](const SliceBand& band) {
      Matrix<double> part(band.sums.count, rows.rows);
      multiply(band.sums.view(0, part.rows(), width_), rows.transposed(), part.data(), part.cols());
      for (std::size_t i = 0; i < part.rows(); ++i) {
        const Index index = level.index_of(band.first_row + i);
        for (std::size_t r = 0; r < part.cols(); ++r) result(r, index) = part(i, r);
      }
    });
    return result;
  }

  [[nodiscard]] Matrix<double> core() override {
    const PaddedFactor<T>& factor = factors_[level_];
    std::vector<Matrix<double>> parts(band_slots(threads_));
    parts[0] = Matrix<double>(factor.rank, width_, 0);
    for_each_band([&](const SliceBand& band) {
      Matrix<double>& part = parts[band.slot];
      if (part.rows() == 0) part = Matrix<double>(factor.rank, width_, 0);
      Matrix<double> own(band.sums.count, factor.rank);
      for (std::size_t i = 0; i < own.rows(); ++i)
        std::copy_n(&factor.rows(band.first_row + i, 0), factor.rank, &own(i, 0));
      multiply(own.view().transposed(), band.sums.view(0, own.rows(), width_), part.data(), width_,
               1.0, 1.0);
    });
    for (const Matrix<double>& part : std::span(parts).subspan(1)) {
      for (std::size_t i = 0; i < part.rows() * part.cols(); ++i)
        parts[0].data()[i] += part.data()[i];
    }
    return std::move(parts[0]);
  }

 private:
  void for_each_band(const BandVisitor& visit) {
    if (const std::size_t rows = kept_.rows(); rows != 0) {
      const std::size_t height = std::max<std::size_t>(256, ceil_div(rows, band_slots(threads_)));
      return parallel_chunks(rows, height, threads_, [&](auto slot, auto begin, auto end) {
        visit({slot, begin, {&kept_(begin, 0), end - begin, width_}});
      });
    }
    const KroneckerSum<T> sum(factors_, level_);
    sum_slice_bands(tensor_, scale_, level_, sum.work(), threads_, [&](const SliceBand& band) {
      visit({band.slot, band.first_row, sum.compacted(band.sums)});
    });
  }

  SerialBlas serial_blas_;
  const Bitif& tensor_;
  double scale_;
  int threads_;
  std::vector<PaddedFactor<T>> factors_;  // One a level.
  std::size_t level_ = 0;
  std::size_t width_ = 0;
  Matrix<double> kept_;
};

}  // namespace

std::unique_ptr<TtmChain> make_cpu_ttm_chain(const Bitif& tensor, double scale,
                                             const std::vector<std::size_t>& ranks, DType precision,
                                             int threads) {
  if (precision == DType::float32)
    return std::make_unique<BandedChain<float>>(tensor, scale, ranks, threads);
  return std::make_unique<BandedChain<double>>(tensor, scale, ranks, threads);
}

}  // namespace modeweave::detail
