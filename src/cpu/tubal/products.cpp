// Products of slices: small ones across SIMD lanes, and the rest as real products of planes.
#include "core/simd.hpp"
#include "cpu/tubal/cpu_backend.hpp"
#include "cpu/tubal/lane_kernels.hpp"
#include "cpu/tubal/planes.hpp"

namespace modeweave::detail {
namespace {

// The three matrices' entries together, up to which lanes beat BLAS.
constexpr std::size_t kLaneEntries = 3 * 12 * 12;
// From this size on, saving a fourth product pays for three passes of additions.
constexpr std::size_t kThreeProductSide = 96;

template <class T>
void multiply_in_lanes(const Workshop& shop, const Slices& a, const Slices& b, Adjoint adjoint,
                       const Slices& c, std::size_t entries) {
  const TypedLaneKernels<T>& kernels = lane_kernels().of<T>();
  const ProductShape shape(a, b, adjoint);
  const std::size_t room = 2 * entries * kernels.lanes;
  const std::vector<T> zeros(entries);
  const auto cost = static_cast<double>(shape.rows * shape.inner * shape.cols + entries);
  shop.spread<T>(c.layout.count, kernels.lanes, cost, room + entries,
                 [&](std::size_t begin, std::size_t end, T* scratch) {
                   LaneProduct<T> product{shape.rows,
                                          shape.inner,
                                          shape.cols,
                                          c.layout.complex_count() != 0,
                                          adjoint == Adjoint::left,
                                          adjoint == Adjoint::right,
                                          {},
                                          {},
                                          {}};
                   const auto point = [](auto& lanes, std::size_t lane, Planes<T> slice,
                                         auto* absent) {
                     lanes.re[lane] = slice.re;
                     lanes.im[lane] = slice.im != nullptr ? slice.im : absent;
                   };
                   for (std::size_t first = begin; first < end; first += kernels.lanes) {
                     for (std::size_t lane = 0; lane < kernels.lanes; ++lane) {
                       const std::size_t k = std::min(first + lane, end - 1);
                       point(product.a, lane, {a, k}, zeros.data());
                       point(product.b, lane, {b, k}, zeros.data());
                       point(product.c, lane, {c, k}, scratch + room);
                     }
                     kernels.multiply(product, scratch);
                   }
                 });
}

// A complex operand, as BLAS reads it.
template <class T>
struct Operand {
  MatrixView<T> re, im;
  T sign = 1;  // Of the imaginary part.

  Operand(Planes<T> slice, bool adjoint)
      : re{slice.re, slice.rows, slice.cols}, im{slice.im, slice.rows, slice.cols} {
    if (!adjoint) return;
    re = re.transposed();
    im = im.transposed();
    sign = -1;
  }

  void keep_rows(std::size_t begin, std::size_t end) {
    for (MatrixView<T>* part : {&re, &im}) {
      if (part->data != nullptr) part->data = &(*part)(begin, 0);
      part->rows = end - begin;
    }
  }

  // The real part plus the imaginary part, in the same orientation.
  MatrixView<T> sum_into(T* out) const {
    const bool by_rows = re.col_stride == 1;
    const MatrixView<T> x = by_rows ? re : re.transposed();
    const MatrixView<T> y = by_rows ? im : im.transposed();
    vectorized([x, y, out, scale = sign] {
      for (std::size_t i = 0; i < x.rows; ++i) {
        const T* left = &x(i, 0);
        const T* right = &y(i, 0);
        for (std::size_t j = 0; j < x.cols; ++j) out[i * x.cols + j] = left[j] + scale * right[j];
      }
    });
    const MatrixView<T> sum{out, x.rows, x.cols};
    return by_rows ? sum : sum.transposed();
  }
};

template <class T>
void four_products(const Operand<T>& a, const Operand<T>& b, T* re, T* im) {
  const std::size_t cols = b.re.cols;
  multiply(a.re, b.re, re, cols);
  multiply(a.re, b.im, im, cols, b.sign);
  multiply(a.im, b.im, re, cols, -a.sign * b.sign, T{1});
  multiply(a.im, b.re, im, cols, a.sign, T{1});
}

// Gauss's trick. Its errors are as small in norm, which is all that the transforms preserve.
template <class T>
void three_products(const Operand<T>& a, const Operand<T>& b, T* re, T* im, T* scratch) {
  const std::size_t cols = b.re.cols;
  multiply(a.sum_into(scratch), b.sum_into(scratch + a.re.rows * a.re.cols), im, cols);
  multiply(a.re, b.re, re, cols);
  multiply(a.im, b.im, scratch, cols, a.sign * b.sign);
  vectorized([=, count = a.re.rows * cols] {
    for (std::size_t i = 0; i < count; ++i) {
      im[i] -= re[i] + scratch[i];
      re[i] -= scratch[i];
    }
  });
}

template <class T>
void multiply_with_blas(const Workshop& shop, const Slices& a, const Slices& b, Adjoint adjoint,
                        const Slices& c) {
  const ProductShape shape(a, b, adjoint);
  const auto threads = static_cast<std::size_t>(shop.threads());
  // With too few slices to go round, threads share each slice's rows.
  const std::size_t wanted = threads == 1 ? 1 : ceil_div(4 * threads, c.layout.count);
  const std::size_t band = std::max<std::size_t>(64, ceil_div(shape.rows, wanted));
  const std::size_t bands = ceil_div(shape.rows, band);
  const std::size_t rows = std::min(band, shape.rows);
  // Its scratch is a slice for each thread, which must stay small beside the tensors.
  const bool three = std::min({rows, shape.inner, shape.cols}) >= kThreeProductSide &&
                     c.layout.complex_count() >= 2 * threads;
  const std::size_t room = std::max(rows * shape.cols, shape.inner * (rows + shape.cols));
  const double cost = static_cast<double>(rows * shape.inner) * static_cast<double>(shape.cols) / 2;
  shop.spread<T>(c.layout.count * bands, 1, cost, three ? room : 0,
                 [&](std::size_t begin, std::size_t end, T* scratch) {
                   for (std::size_t task = begin; task < end; ++task) {
                     const std::size_t k = task / bands;
                     const std::size_t first = task % bands * band;
                     Operand<T> left({a, k}, adjoint == Adjoint::left);
                     const Operand<T> right({b, k}, adjoint == Adjoint::right);
                     left.keep_rows(first, std::min(first + band, shape.rows));
                     const Planes<T> out(c, k);
                     const std::size_t offset = first * shape.cols;
                     if (out.im == nullptr) {
                       multiply(left.re, right.re, out.re + offset, shape.cols);
                     } else if (three) {
                       three_products(left, right, out.re + offset, out.im + offset, scratch);
                     } else {
                       four_products(left, right, out.re + offset, out.im + offset);
                     }
                   }
                 });
}

}  // namespace

Slices CpuTubalBackend::multiply(const Slices& a, const Slices& b, Adjoint adjoint) {
  const ProductShape shape(a, b, adjoint);
  const Slices c = shop_.slices(a.layout, shape.rows, shape.cols);
  const std::size_t entries = a.rows * a.cols + b.rows * b.cols + c.rows * c.cols;
  with_real_type(a.layout.precision, [&]<class T>() {
    if (entries <= kLaneEntries) {
      multiply_in_lanes<T>(shop_, a, b, adjoint, c, entries);
    } else {
      multiply_with_blas<T>(shop_, a, b, adjoint, c);
    }
  });
  return c;
}

}  // namespace modeweave::detail
