#include "backends/cpu/tubal/lane_svd.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cpu/tubal/lane_kernels.hpp"
#include "backends/cpu/tubal/planes.hpp"

namespace modeweave::detail {
namespace {

constexpr int kMostSweeps = 24;
// A column this short, in a slice scaled to 1, has no direction to trust.
constexpr double kFloor = 1e-60;
constexpr std::size_t kWidest = 48;

// Each lane holds a slice, or its adjoint if that is taller, above a matrix that starts as the
// identity. Once the columns are orthogonal, they are u times the values, above v.
class LaneColumns {
 public:
  LaneColumns(const Slices& a, bool with_vectors, std::size_t lanes)
      : wide_(a.rows < a.cols),
        rows_(std::max(a.rows, a.cols)),
        cols_(std::min(a.rows, a.cols)),
        height_(rows_ + (with_vectors ? cols_ : 0)),
        parts_(parts_of(a.layout.scalar())),
        lanes_(lanes) {}

  [[nodiscard]] std::size_t size() const { return cols_ * height_ * parts_ * lanes_; }
  void use(double* memory) { memory_ = memory; }

  void clear() {
    std::fill_n(memory_, size(), 0.0);
    for (std::size_t col = 0; col < height_ - rows_; ++col)
      std::fill_n(at(rows_ + col, col), lanes_, 1.0);
  }

  template <class T>
  void load(std::size_t lane, Planes<T> slice) {
    T largest = 0;
    for (const T* plane : {slice.re, slice.im}) {
      if (plane == nullptr) continue;
#pragma omp simd reduction(max : largest)
      for (std::size_t i = 0; i < rows_ * cols_; ++i)
        largest = std::max(largest, std::abs(plane[i]));
    }
    const double scale = scales_[lane] = unit_scale<double>(largest);
    for (std::size_t col = 0; col < cols_; ++col) {
      for (std::size_t row = 0; row < rows_; ++row) {
        const std::complex<T> entry = wide_ ? std::conj(slice.get(col, row)) : slice.get(row, col);
        at(row, col)[lane] = entry.real() * scale;
        if (parts_ == 2) at(row, col)[lanes_ + lane] = entry.imag() * scale;
      }
    }
  }

  // Convergence is quadratic, so a sweep that meets only small cosines leaves none that matter.
  bool orthogonalize(const LaneKernels& kernels, double epsilon) {
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      const double worst =
          kernels.jacobi_sweep(memory_, rows_, height_, cols_, parts_ == 2, kFloor);
      if (worst < epsilon * epsilon * 1e4) return true;
    }
    return false;
  }

  // False if a column is too short to give a singular vector.
  template <class T>
  bool store(std::size_t lane, std::size_t slice, SliceSvd& result) const {
    double norms[kWidest];
    std::size_t order[kWidest];
    for (std::size_t col = 0; col < cols_; ++col) {
      double squares = 0;
      for (std::size_t row = 0; row < rows_; ++row) squares += std::norm(get(lane, row, col));
      if (squares <= kFloor && height_ != rows_) return false;
      norms[col] = std::sqrt(squares);
    }
    std::iota(order, order + cols_, 0);
    std::sort(order, order + cols_, [&](auto x, auto y) { return norms[x] > norms[y]; });
    for (std::size_t i = 0; i < cols_; ++i)
      result.values(slice, i) = norms[order[i]] / scales_[lane];
    if (height_ == rows_) return true;
    for (std::size_t col = 0; col < cols_; ++col) norms[col] = 1 / norms[col];
    Planes<T>(wide_ ? result.v : result.u, slice).fill([&](std::size_t row, std::size_t i) {
      return std::complex<T>(get(lane, row, order[i]) * norms[order[i]]);
    });
    Planes<T>(wide_ ? result.u : result.v, slice).fill([&](std::size_t row, std::size_t i) {
      return std::complex<T>(get(lane, rows_ + row, order[i]));
    });
    return true;
  }

 private:
  [[nodiscard]] double* at(std::size_t row, std::size_t col) const {
    return memory_ + (col * height_ + row) * parts_ * lanes_;
  }
  [[nodiscard]] std::complex<double> get(std::size_t lane, std::size_t row, std::size_t col) const {
    return {at(row, col)[lane], parts_ == 2 ? at(row, col)[lanes_ + lane] : 0};
  }

  bool wide_;
  std::size_t rows_, cols_, height_, parts_, lanes_;
  double* memory_ = nullptr;
  double scales_[kMostLanes] = {};
};

bool lanes_pay(const Slices& a, Vectors vectors, std::size_t lanes) {
  const std::size_t least = std::min(a.rows, a.cols);
  const std::size_t most = std::max(a.rows, a.cols);
  if (vectors == Vectors::full && least != most) return false;
  const std::size_t widest = vectors == Vectors::none ? 2 * lanes : kWidest * lanes / 8;
  return a.layout.count >= lanes && least <= widest && least * most <= 4 * widest * lanes;
}

}  // namespace

std::vector<std::size_t> svd_in_lanes(const TubalWorkspace& workspace, const Slices& a,
                                      Vectors vectors, SliceSvd& result) {
  const LaneKernels& kernels = lane_kernels();
  const std::size_t lanes = kernels.for_double.lanes;
  std::vector<char> done(a.layout.count);
  if (lanes_pay(a, vectors, lanes)) {
    const LaneColumns blank(a, vectors != Vectors::none, lanes);
    const auto cost = static_cast<double>(blank.size() * std::min(a.rows, a.cols));
    workspace.spread<double>(
        done.size(), lanes, cost, blank.size(), [&](auto begin, auto end, double* scratch) {
          LaneColumns columns = blank;
          columns.use(scratch);
          with_real_type(a.layout.precision, [&]<class T>() {
            for (std::size_t first = begin; first < end; first += lanes) {
              const std::size_t last = std::min(first + lanes, end);
              columns.clear();
              for (std::size_t k = first; k < last; ++k) columns.load(k - first, Planes<T>(a, k));
              if (!columns.orthogonalize(kernels, epsilon_of(a.layout.precision))) continue;
              for (std::size_t k = first; k < last; ++k)
                done[k] = columns.store<T>(k - first, k, result);
            }
          });
        });
  }
  std::vector<std::size_t> left;
  for (std::size_t k = 0; k < done.size(); ++k) {
    if (done[k] == 0) left.push_back(k);
  }
  return left;
}

}  // namespace modeweave::detail
