// Entry-by-entry work on slices.
#include "backends/cpu/tubal/cpu_backend.hpp"
#include "backends/cpu/tubal/planes.hpp"

namespace modeweave::detail {
namespace {

// Calls body(planes, slice) on each of a's slices.
template <class Body>
void for_each_slice(const TubalWorkspace& workspace, const Slices& a, const Body& body) {
  with_real_type(a.layout.precision, [&]<class T>() {
    workspace.spread<T>(a.layout.count, 1, static_cast<double>(a.rows * a.cols), 0,
                        [&](std::size_t begin, std::size_t end, T*) {
                          for (std::size_t k = begin; k < end; ++k) body(Planes<T>(a, k), k);
                        });
  });
}

template <class T>
double plane_norm(const T* plane, const T* less, std::size_t count) {
  const auto entry = [&](std::size_t i) -> double {
    return plane[i] - (less != nullptr ? less[i] : 0);
  };
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) largest = std::max(largest, std::abs(entry(i)));
  const double scale = unit_scale(largest);
  double squares = 0;
#pragma omp simd reduction(+ : squares)
  for (std::size_t i = 0; i < count; ++i) squares += (entry(i) * scale) * (entry(i) * scale);
  return std::sqrt(squares) / scale;
}

}  // namespace

Slices CpuTubalBackend::repeat(const SliceLayout& layout, const Matrix<double>& matrix) {
  const Slices result = workspace_.slices(layout, matrix.rows(), matrix.cols());
  for_each_slice(workspace_, result, [&]<class T>(Planes<T> out, std::size_t) {
    out.fill([&](std::size_t row, std::size_t col) { return static_cast<T>(matrix(row, col)); });
  });
  return result;
}

Slices CpuTubalBackend::diagonal(const SliceLayout& layout, const Matrix<double>& values,
                                 std::size_t rows, std::size_t cols) {
  const Slices result = workspace_.slices(layout, rows, cols);
  for_each_slice(workspace_, result, [&]<class T>(Planes<T> out, std::size_t k) {
    out.fill([](std::size_t, std::size_t) { return T{0}; });
    for (std::size_t i = 0; i < values.cols(); ++i) out.set(i, i, static_cast<T>(values(k, i)));
  });
  return result;
}

Slices CpuTubalBackend::scale_columns(const Slices& a, const Matrix<double>& weights) {
  const Slices result = workspace_.slices(a.layout, a.rows, weights.cols());
  for_each_slice(workspace_, result, [&]<class T>(Planes<T> out, std::size_t k) {
    const Planes<T> in(a, k);
    out.fill([&](std::size_t row, std::size_t col) {
      return in.get(row, col) * static_cast<T>(weights(k, col));
    });
  });
  return result;
}

Slices CpuTubalBackend::adjoint(const Slices& a) {
  const Slices result = workspace_.slices(a.layout, a.cols, a.rows);
  for_each_slice(workspace_, result, [&]<class T>(Planes<T> out, std::size_t k) {
    const Planes<T> in(a, k);
    out.fill([&](std::size_t row, std::size_t col) { return std::conj(in.get(col, row)); });
  });
  return result;
}

std::vector<double> CpuTubalBackend::norms(const Slices& a, const Slices* less) {
  std::vector<double> result(a.layout.count);
  const std::size_t count = a.rows * a.cols;
  for_each_slice(workspace_, a, [&]<class T>(Planes<T> in, std::size_t k) {
    Planes<T> other(less != nullptr ? *less : a, k);
    if (less == nullptr) other.re = other.im = nullptr;
    result[k] = std::hypot(plane_norm(in.re, other.re, count),
                           in.im != nullptr ? plane_norm(in.im, other.im, count) : 0);
  });
  return result;
}

}  // namespace modeweave::detail
