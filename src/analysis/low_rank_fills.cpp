// ADMM, with a threshold that falls. A singular value s loses threshold^2 / s, so that, unlike
// under the nuclear norm, the large ones keep nearly all their size.
#include "analysis/low_rank_fills.hpp"

#include <algorithm>

#include "core/blas.hpp"
#include "core/interrupts.hpp"
#include "models/tubal/basis.hpp"
#include "models/tubal/decompose.hpp"

namespace modeweave::detail {
namespace {

constexpr int kFillSteps = 50;
// As shares of the largest singular value.
constexpr double kFirstThreshold = 0.3;
constexpr double kLastThreshold = 3e-4;

// The array, rearranged as slices that are no taller than they are wide.
class Arrangement {
 public:
  // With no axis for the tubes, there is one slice. The remaining axes make the columns.
  Arrangement(const GappyArray& x, std::size_t row_axis, std::optional<std::size_t> tube_axis)
      : sources_(x.cells.size()), dual_(x.cells.size()), cells_(x.cells.size()) {
    const std::size_t rows = x.shape[row_axis];
    const std::size_t length = tube_axis ? x.shape[*tube_axis] : 1;
    const std::size_t cols = x.cells.size() / rows / length;
    extents_ = {std::min(rows, cols), std::max(rows, cols), length};
    for (std::size_t cell = 0; cell < x.cells.size(); ++cell) {
      std::size_t col = 0;
      for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
        if (axis != row_axis && axis != tube_axis) col = col * x.shape[axis] + x.index(cell, axis);
      }
      const std::size_t row = x.index(cell, row_axis);
      const std::size_t entry = rows <= cols ? row * cols + col : col * rows + row;
      sources_[entry * length + (tube_axis ? x.index(cell, *tube_axis) : 0)] = cell;
    }
    basis_ = make_basis(tubal::NamedTransform::fft, length, Scalar::float64);
  }

  void learn_transform(const GappyArray& guess) {
    const std::size_t length = extents_[2];
    for (std::size_t i = 0; i < cells_.size(); ++i) cells_[i] = guess.cells[sources_[i]];
    const MatrixView<double> tubes{cells_.data(), cells_.size() / length, length};
    Matrix<double> axes(length, length);
    multiply(tubes.transposed(), tubes, axes.data(), length);
    diagonalize(axes);
    Matrix<std::complex<double>> transform(length, length);
    std::copy_n(axes.data(), length * length, transform.data());
    basis_ = make_basis(transform.view(), length, Scalar::float64);
  }

  // Adds its wish for each cell to `wishes`.
  void shrink(TubalBackend& backend, const std::vector<double>& current, double share, double decay,
              std::vector<double>& wishes) {
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      const double value = current[sources_[i]];
      dual_[i] = largest_ > 0 ? (dual_[i] - value) * decay : 0;
      cells_[i] = value - dual_[i];
    }
    const Slices slices = backend.to_slices(View::of(cells_.data(), extents_), basis_);
    SliceSvd gram = backend.svd(backend.multiply(slices, slices, Adjoint::right), Vectors::reduced);
    if (largest_ == 0) largest_ = std::max(largest_value(gram.values), 1e-300);
    const double cut = share * share * largest_;
    Matrix<double> kept =
        leading_columns(gram.values, std::max<std::size_t>(count_above(gram.values, cut), 1));
    for (double& square : std::span(kept.data(), kept.rows() * kept.cols()))
      square = square > cut ? 1 - cut / square : 0;
    const Slices shrunk =
        backend.multiply(recombine(backend, gram.u, kept, gram.u), slices, Adjoint::neither);
    const Tensor result = backend.deliver(backend.to_tubes(shrunk, basis_), Device::cpu);
    const double* const low_rank = result.data<double>();
    for (std::size_t i = 0; i < cells_.size(); ++i) wishes[sources_[i]] += dual_[i] += low_rank[i];
  }

 private:
  Extents extents_{};
  Basis basis_;
  std::vector<std::size_t> sources_;
  std::vector<double> dual_;  // Between steps, it has the low-rank part added.
  std::vector<double> cells_;
  double largest_ = 0;  // The first step's largest singular value, squared.
};

GappyArray agree(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                 std::vector<Arrangement> arrangements) {
  const double decay = std::pow(kLastThreshold / kFirstThreshold, 1.0 / (kFillSteps - 1));
  std::vector<double> wishes(x.cells.size());
  for (int step = 0; step < kFillSteps; ++step) {
    std::ranges::fill(wishes, 0.0);
    for (Arrangement& arrangement : arrangements) {
      check_interrupt();
      arrangement.shrink(backend, guess.cells, kFirstThreshold * std::pow(decay, step), decay,
                         wishes);
    }
    for (std::size_t cell = 0; cell < wishes.size(); ++cell)
      guess.cells[cell] =
          x.is_gap(cell) ? wishes[cell] / static_cast<double>(arrangements.size()) : x.cells[cell];
  }
  return guess;
}

}  // namespace

GappyArray fill_by_unfoldings(TubalBackend& backend, const GappyArray& x, GappyArray guess) {
  std::vector<Arrangement> unfoldings;
  // A matrix's two unfoldings are one.
  for (std::size_t axis = x.shape.size() == 2 ? 1 : 0; axis < x.shape.size(); ++axis)
    unfoldings.emplace_back(x, axis, std::nullopt);
  return agree(backend, x, std::move(guess), std::move(unfoldings));
}

GappyArray fill_by_tubes(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                         std::size_t axis, TubeTransform transform) {
  ModeOrder others = shortest_first(x.shape);
  std::erase(others, axis);
  std::vector<Arrangement> slices;
  slices.emplace_back(x, others.back(), axis);
  if (transform == TubeTransform::learnt) slices[0].learn_transform(guess);
  return agree(backend, x, std::move(guess), std::move(slices));
}

}  // namespace modeweave::detail
