#include "core/blas.hpp"
#include "core/flush_subnormals.hpp"
#include "cpu/kernel_table.hpp"
#include "cpu/measure_values.hpp"
#include "cpu/slice_bands.hpp"
#include "cpu/workspaces.hpp"

namespace modeweave::detail {
namespace {

// Adds a piece of a slice to its Kronecker sum. Nonzeros of one fiber are first summed along the
// last level, as in TTM, so that they share one outer product.
class KroneckerSum {
 public:
  KroneckerSum(const LevelFactors& factors, std::size_t level) : others_(factors) {
    others_.rows.erase(others_.rows.begin() + static_cast<std::ptrdiff_t>(level));
    others_.ranks.erase(others_.ranks.begin() + static_cast<std::ptrdiff_t>(level));
    last_ = others_.rows.size() - 1;
    for (std::size_t m = 0; m < last_; ++m) left_size_ *= others_.ranks[m];
    left_stride_ = padded_stride<double>(left_size_);
    stride_ = others_.rows[last_].stride;
  }

  [[nodiscard]] std::size_t row_size() const { return left_stride_ * stride_; }
  [[nodiscard]] std::size_t scratch_size() const { return kSlicePiece * (left_stride_ + stride_); }

  void operator()(const SlicePiece& piece, double* scratch, double* sums) const {
    double* const right = scratch + kSlicePiece * left_stride_;
    Index fibers[kSlicePiece];
    std::size_t count = 0;
    for (std::size_t i = 0; i < piece.count; ++i) {
      bool is_new = i == 0;
      for (std::size_t m = 0; m < last_ && !is_new; ++m)
        is_new = piece.rows[m][i] != piece.rows[m][i - 1];
      if (is_new) multiply_out(piece, i, scratch + count++ * left_stride_);
      fibers[i] = static_cast<Index>(count - 1);
    }
    std::fill_n(right, count * stride_, 0.0);
    kernels_.for_double.add_rows(piece.count, piece.values, piece.rows[last_],
                                 others_.rows[last_].data, fibers, right, stride_);
    kernels_.add_outer(scratch, left_stride_, right, stride_, count, sums);
  }

  // Closes the gaps that padding left.
  [[nodiscard]] Rows<double> compacted(Rows<double> sums) const {
    const std::size_t rank = others_.ranks[last_];
    double* out = sums.data;
    for (std::size_t row = 0; left_size_ * rank != sums.stride && row < sums.count; ++row) {
      for (std::size_t i = 0; i < left_size_; ++i, out += rank)
        std::memmove(out, sums[row] + i * stride_, rank * sizeof(double));
    }
    return {sums.data, sums.count, left_size_ * rank};
  }

 private:
  // The Kronecker product of a nonzero's rows in all other levels but the last.
  void multiply_out(const SlicePiece& piece, std::size_t entry, double* out) const {
    if (last_ == 0) {
      out[0] = 1;
      return;
    }
    std::size_t size = others_.ranks[last_ - 1];
    std::copy_n(others_.rows[last_ - 1][piece.rows[last_ - 1][entry]], size, out);
    for (std::size_t m = last_ - 1; m-- > 0; size *= others_.ranks[m]) {
      const double* row = others_.rows[m][piece.rows[m][entry]];
      for (std::size_t r = others_.ranks[m]; r-- > 0;) {
        const double multiplier = row[r];
        for (std::size_t i = 0; i < size; ++i) out[r * size + i] = multiplier * out[i];
      }
    }
  }

  const KernelTable& kernels_ = kernels();
  LevelFactors others_;
  std::size_t last_;
  std::size_t left_size_ = 1;
  std::size_t left_stride_;
  std::size_t stride_;
};

class CpuSlices final : public SliceBackend {
 public:
  explicit CpuSlices(int threads) : threads_(blas_callers(threads)) {}

  [[nodiscard]] std::size_t slots() const override {
    return threads_ == 1 ? 1 : 3 * static_cast<std::size_t>(threads_);
  }
  [[nodiscard]] ValueScale measure(const Bitif& tensor) const override {
    return measure_values(tensor, threads_);
  }

  void normal_equations(const Bitif& tensor, double scale, std::size_t level,
                        const LevelFactors& means, const LevelFactors& variances,
                        const BandVisitor& visit) const override {
    const NormalEquations layout{means.rows[level].stride};
    Observations shared{};
    shared.stride = layout.stride;
    for (std::size_t l = 0; l < tensor.order(); ++l) {
      if (l == level) continue;
      shared.means[shared.others] = means.rows[l].data;
      shared.variances[shared.others++] = variances.rows[l].data;
    }
    const auto add = [&, kernel = kernels().add_observations](const SlicePiece& piece,
                                                              double* scratch, double* sums) {
      Observations seen = shared;
      seen.rows = piece.rows;
      seen.values = piece.values;
      seen.count = piece.count;
      kernel(seen, scratch, sums);
      sums[layout.observations()] += static_cast<double>(piece.count);
    };
    sum_slice_bands(tensor, scale, level, {layout.size(), kSlicePiece * layout.stride, add},
                    slots(), threads_, visit);
  }

  void kronecker_sums(const Bitif& tensor, double scale, std::size_t level,
                      const LevelFactors& factors, const BandVisitor& visit) const override {
    const KroneckerSum sum(factors, level);
    sum_slice_bands(tensor, scale, level, {sum.row_size(), sum.scratch_size(), std::cref(sum)},
                    slots(), threads_, [&](const SliceBand& band) {
                      visit({band.slot, band.first_row, sum.compacted(band.sums)});
                    });
  }

  [[nodiscard]] double squared_error(const Bitif& tensor, double scale,
                                     const LevelFactors& factors) const override {
    const double* rows[kMaxOrder] = {};
    for (std::size_t l = 0; l < tensor.order(); ++l) rows[l] = factors.rows[l].data;
    const auto model_values = kernels_for<double>().model_values;
    return static_cast<double>(parallel_sum(tensor.blocks(), 16, threads_, [&](std::size_t number) {
      const FlushSubnormals flush;
      double model[kBlockRoom];
      double values[kBlockRoom];
      model_values(tensor.block_data(number), tensor.order(), rows, factors.rows[0].stride, model);
      const BlockReader block = tensor.block(number);
      block.values(scale, values);
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (std::size_t i = 0; i < block.count(); ++i)
        sum += (values[i] - model[i]) * (values[i] - model[i]);
      return sum;
    }));
  }

 private:
  SerialBlas serial_blas_;
  int threads_;
};

}  // namespace

std::unique_ptr<SliceBackend> make_cpu_slices(int threads) {
  return std::make_unique<CpuSlices>(threads);
}

}  // namespace modeweave::detail
