// The modes form two groups, so that the array is a matrix as it lies. One matrix product with a
// group's Khatri-Rao product then serves every mode of the other group.
#include <array>
#include <limits>

#include "backends/cpu/engines.hpp"
#include "backends/cpu/row_solver.hpp"
#include "backends/cpu/row_updates.hpp"
#include "core/blas.hpp"
#include "core/flush_subnormals.hpp"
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
        threads_(blas_callers(threads)),
        solver_(rank, static_cast<std::size_t>(threads_)) {
    const std::size_t cells = cells_of(0, shape_.size());
    const auto sides = [&](std::size_t at) { return cells_of(0, at) + cells / cells_of(0, at); };
    std::size_t split = 1;
    for (std::size_t at = 2; at < shape_.size(); ++at)
      split = sides(at) < sides(split) ? at : split;
    groups_ = {Group{0, split}, Group{split, shape_.size()}};
    matrix_ = {tensor.data, cells_of(0, split), cells_of(split, shape_.size())};
    require_memory(4.0 * static_cast<double>(sides(split) * stride_ * sizeof(T)),
                   concat("factors of rank ", rank));
    for (const Index dimension : shape_) factors_.emplace_back(dimension, stride_, T{0});
  }

  void set_factor(std::size_t mode, MatrixView<T> factor, Moment /*mean*/) override {
    pad_rows(factor, Level::whole(mode, shape_[mode]), factors_[mode].data(), threads_);
    for (Group& group : groups_) group.current = false;
  }

  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment /*mean*/,
                                      const T* /*absent*/) override {
    return unpad_rows(factors_[mode].data(), rank_, Level::whole(mode, shape_[mode]), threads_);
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* /*all*/) override {
    groups_[1 - side_of(mode)].current = false;
    if (const auto* linear = std::get_if<LinearSolve>(&rule)) {
      solver_.start(*linear);
      mttkrp(mode, factors_[mode], [&](std::size_t slot, T* rows, std::size_t count) {
        solver_.solve(slot, rows, count);
      });
      return solver_.summary();
    }
    Matrix<T> sums;
    if (std::holds_alternative<ProximalStep>(rule)) {
      mttkrp(mode, sums = Matrix<T>(shape_[mode], stride_), [](auto...) {});
    } else if (!std::holds_alternative<Rescale>(rule)) {
      this->lacking();
    }
    return apply_to_rows<T>(rule, {factors_[mode].data(), shape_[mode], stride_}, sums.data(),
                            threads_);
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    constexpr std::size_t kTile = 256;
    const Matrix<T> left = khatri_rao(0, groups_[0].end, {weights.begin(), weights.end()});
    const Matrix<T> right = khatri_rao(groups_[0].end, shape_.size(), std::vector<T>(rank_, 1));
    const std::size_t across = ceil_div(matrix_.cols, kTile);
    const auto tile_sum = [&](std::size_t tile) {
      const std::size_t row = tile / across * kTile;
      const std::size_t col = tile % across * kTile;
      Matrix<T> model(std::min(kTile, matrix_.rows - row), std::min(kTile, matrix_.cols - col));
      multiply<T>({&left(row, 0), model.rows(), rank_},
                  MatrixView<T>{&right(col, 0), model.cols(), rank_}.transposed(), model.data(),
                  model.cols());
      double sum = 0;
      for (std::size_t i = 0; i < model.rows(); ++i) {
        const T* cells = &matrix_(row + i, col);
#pragma omp simd reduction(+ : sum)
        for (std::size_t j = 0; j < model.cols(); ++j) {
          const double error = cells[j] * scale_ - model(i, j);
          sum += error * error;
        }
      }
      return sum;
    };
    return static_cast<double>(
        parallel_sum(ceil_div(matrix_.rows, kTile) * across, 1, threads_, tile_sum));
  }

 private:
  struct Group {
    std::size_t begin = 0;
    std::size_t end = 0;
    // The array, summed over the other group's modes with their factors.
    Matrix<T> contracted = {};
    bool current = false;
  };

  [[nodiscard]] std::size_t cells_of(std::size_t begin, std::size_t end) const {
    std::size_t cells = 1;
    for (std::size_t mode = begin; mode < end; ++mode) cells *= shape_[mode];
    return cells;
  }

  [[nodiscard]] std::size_t share_of(std::size_t rows) const {
    return ceil_div(rows, static_cast<std::size_t>(threads_));
  }

  // Of the modes [begin, end), times `weights`.
  [[nodiscard]] Matrix<T> khatri_rao(std::size_t begin, std::size_t end,
                                     const std::vector<T>& weights) const {
    Matrix<T> product(1, rank_);
    std::ranges::copy(weights, product.data());
    for (std::size_t mode = begin; mode < end; ++mode) {
      const Matrix<T>& factor = factors_[mode];
      Matrix<T> longer(product.rows() * factor.rows(), rank_);
      parallel_chunks(longer.rows(), kRowGrain, threads_, [&](auto, auto first, auto last) {
        for (std::size_t row = first; row < last; ++row) {
          const T* slow = &product(row / factor.rows(), 0);
          const T* fast = &factor(row % factor.rows(), 0);
          for (std::size_t r = 0; r < rank_; ++r) longer(row, r) = slow[r] * fast[r];
        }
      });
      product = std::move(longer);
    }
    return product;
  }

  [[nodiscard]] std::size_t side_of(std::size_t mode) const {
    return mode < groups_[0].end ? 0 : 1;
  }

  template <class Finish>
  void mttkrp(std::size_t mode, Matrix<T>& result, const Finish& finish) {
    const Group& group = groups_[side_of(mode)];
    if (!group.current) contract(side_of(mode));
    const Matrix<T> before = khatri_rao(group.begin, mode, std::vector<T>(rank_, 1));
    const Matrix<T> after = khatri_rao(mode + 1, group.end, std::vector<T>(rank_, 1));
    const std::size_t rows = result.rows();
    parallel_chunks(rows, share_of(rows), threads_, [&](auto slot, auto begin, auto end) {
      const FlushSubnormals flush;
      for (std::size_t row = begin; row < end; ++row) {
        T* const out = &result(row, 0);
        std::fill_n(out, rank_, T{0});
        for (std::size_t b = 0; b < before.rows(); ++b) {
          for (std::size_t a = 0; a < after.rows(); ++a) {
            const T* sums = &group.contracted((b * rows + row) * after.rows() + a, 0);
            for (std::size_t r = 0; r < rank_; ++r) out[r] += sums[r] * before(b, r) * after(a, r);
          }
        }
      }
      finish(slot, &result(begin, 0), end - begin);
    });
  }

  void contract(std::size_t side) {
    const Group& other = groups_[1 - side];
    const Matrix<T> product =
        khatri_rao(other.begin, other.end, std::vector<T>(rank_, static_cast<T>(scale_)));
    const MatrixView<T> array = side == 0 ? matrix_ : matrix_.transposed();
    Matrix<T>& out = groups_[side].contracted;
    if (out.rows() == 0) out = Matrix<T>(array.rows, rank_);
    parallel_chunks(array.rows, share_of(array.rows), threads_, [&](auto, auto begin, auto end) {
      MatrixView<T> band = array;
      band.data = &array(begin, 0);
      band.rows = end - begin;
      multiply(band, product.view(), &out(begin, 0), rank_);
    });
    groups_[side].current = true;
  }

  SerialBlas serial_blas_;
  const Shape& shape_ = this->shape();
  double scale_ = this->value_scale().scale;
  std::size_t rank_;
  std::size_t stride_;
  int threads_;
  RowSolver<T> solver_;
  MatrixView<T> matrix_;
  std::array<Group, 2> groups_;
  std::vector<Matrix<T>> factors_;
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
