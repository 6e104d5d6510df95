#include "backends/cpu/dense_products.hpp"

#include "core/errors.hpp"
#include "core/flush_subnormals.hpp"
#include "core/simd.hpp"
#include "core/thin_product.hpp"
#include "engine/value_scale.hpp"

namespace modeweave::detail {

template <class T>
DenseProducts<T>::DenseProducts(DenseView<T> array, double scale, std::size_t rank, int threads)
    : shape_(std::move(array.shape)),
      scale_(scale),
      rank_(rank),
      stride_(padded_stride<T>(rank)),
      threads_(blas_callers(threads)) {
  const std::size_t cells = cells_of(0, shape_.size());
  const auto sides = [&](std::size_t at) { return cells_of(0, at) + cells / cells_of(0, at); };
  std::size_t split = 1;
  for (std::size_t at = 2; at < shape_.size(); ++at) split = sides(at) < sides(split) ? at : split;
  groups_ = {Group{0, split}, Group{split, shape_.size()}};
  matrix_ = {array.data, cells_of(0, split), cells_of(split, shape_.size())};
  require_memory(4.0 * static_cast<double>(sides(split) * stride_ * sizeof(T)),
                 concat("factors of rank ", rank));
}

template <class T>
std::size_t DenseProducts<T>::cells_of(std::size_t begin, std::size_t end) const {
  std::size_t cells = 1;
  for (std::size_t mode = begin; mode < end; ++mode) cells *= shape_[mode];
  return cells;
}

template <class T>
Matrix<T> DenseProducts<T>::khatri_rao(Factors factors, std::size_t begin, std::size_t end,
                                       const std::vector<T>& weights) const {
  Matrix<T> product(1, stride_, T{0});
  std::ranges::copy(weights, product.data());
  for (std::size_t mode = begin; mode < end; ++mode) {
    const std::size_t rows = shape_[mode];
    Matrix<T> longer(product.rows() * rows, stride_);
    parallel_chunks(longer.rows(), kRowGrain, threads_, [&](auto, auto first, auto last) {
      vectorized(
          [=, stride = stride_, slow = product.data(), fast = factors[mode], out = longer.data()] {
            for (std::size_t row = first, i = first / rows, j = first % rows; row < last; ++row) {
              for (std::size_t line = 0; line < stride; line += kLine) {
#pragma omp simd
                for (std::size_t r = 0; r < kLine; ++r)
                  out[row * stride + line + r] =
                      slow[i * stride + line + r] * fast[j * stride + line + r];
              }
              if (++j == rows) j = 0, ++i;
            }
          });
    });
    product = std::move(longer);
  }
  return product;
}

template <class T>
void DenseProducts<T>::contract(std::size_t side, Factors factors) {
  const Group& other = groups_[1 - side];
  const Matrix<T> product =
      khatri_rao(factors, other.begin, other.end, std::vector<T>(rank_, static_cast<T>(scale_)));
  const MatrixView<T> array = side == 0 ? matrix_ : matrix_.transposed();
  Matrix<T>& out = groups_[side].contracted;
  if (out.rows() == 0) out = Matrix<T>(array.rows, stride_);
  // A band's sums stay in the cache.
  const std::size_t rows = std::min<std::size_t>(960, round_up(share_of(array.rows), 8));
  parallel_chunks(array.rows, rows, threads_, [&](auto, auto begin, auto end) {
    MatrixView<T> band = array;
    band.data = &array(begin, 0);
    band.rows = end - begin;
    multiply_thin(band, product.view(), &out(begin, 0), stride_);
  });
  groups_[side].is_current = true;
}

template <class T>
void DenseProducts<T>::mttkrp(std::size_t mode, Factors factors, T* result,
                              const FinishRows& finish) {
  const Group& group = groups_[side_of(mode)];
  if (!group.is_current) contract(side_of(mode), factors);
  const Matrix<T> before = khatri_rao(factors, group.begin, mode, std::vector<T>(rank_, 1));
  const Matrix<T> after = khatri_rao(factors, mode + 1, group.end, std::vector<T>(rank_, 1));
  const std::size_t rows = shape_[mode];
  parallel_chunks(rows, share_of(rows), threads_, [&](auto slot, auto begin, auto end) {
    const FlushSubnormals flush;
    vectorized([=, stride = stride_, sums = group.contracted.data(), slow = before.view(),
                fast = after.view()] {
      for (std::size_t row = begin; row < end; ++row) {
        for (std::size_t line = 0; line < stride; line += kLine) {
          T total[kLine] = {};
          for (std::size_t b = 0; b < slow.rows; ++b) {
            const T* const fiber = sums + (b * rows + row) * fast.rows * stride + line;
            for (std::size_t a = 0; a < fast.rows; ++a) {
#pragma omp simd
              for (std::size_t r = 0; r < kLine; ++r)
                total[r] += fiber[a * stride + r] * slow.data[b * stride + line + r] *
                            fast.data[a * stride + line + r];
            }
          }
          std::copy_n(total, kLine, result + row * stride + line);
        }
      }
    });
    if (finish) finish(slot, result + begin * stride_, end - begin);
  });
}

template <class T>
double DenseProducts<T>::squared_residual(Factors factors, std::span<const double> weights) const {
  constexpr std::size_t kTile = 256;
  const Matrix<T> left = khatri_rao(factors, 0, groups_[0].end, {weights.begin(), weights.end()});
  const Matrix<T> right =
      khatri_rao(factors, groups_[0].end, shape_.size(), std::vector<T>(rank_, 1));
  const std::size_t across = ceil_div(matrix_.cols, kTile);
  const auto tile_sum = [&](std::size_t tile) {
    const std::size_t row = tile / across * kTile;
    const std::size_t col = tile % across * kTile;
    Matrix<T> model(std::min(kTile, matrix_.rows - row), std::min(kTile, matrix_.cols - col));
    const auto step = static_cast<std::ptrdiff_t>(stride_);
    multiply<T>({&left(row, 0), model.rows(), rank_, step},
                MatrixView<T>{&right(col, 0), model.cols(), rank_, step}.transposed(), model.data(),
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

template class DenseProducts<float>;
template class DenseProducts<double>;

}  // namespace modeweave::detail
