// ADMM, with a threshold that falls.
#include "analysis/low_rank_fills.hpp"

#include <algorithm>

#include "core/blas.hpp"
#include "core/interrupts.hpp"
#include "core/threads.hpp"
#include "models/tubal/basis.hpp"
#include "models/tubal/decompose.hpp"

namespace modeweave::detail {
namespace {

constexpr int kFillSteps = 50;
// As shares of the largest singular value.
constexpr double kFirstThreshold = 0.3;
constexpr double kLastThreshold = 3e-4;

template <class Body>
void for_each_cell(std::size_t count, int threads, const Body& body) {
  parallel_chunks(count, 1 << 15, threads, [&](auto, std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) body(i);
  });
}

// The array, rearranged as slices that are no taller than they are wide.
class Arrangement {
 public:
  // With no axis for the tubes, there is one slice. The remaining axes make the columns.
  Arrangement(const GappyArray& x, std::size_t row_axis, std::optional<std::size_t> tube_axis,
              Shrinkage shrinkage)
      : shrinkage_(shrinkage), dual_(x.cells.size()), cells_(x.cells.size()) {
    const std::size_t rows = x.shape[row_axis];
    const std::size_t length = tube_axis ? x.shape[*tube_axis] : 1;
    const std::size_t cols = x.cells.size() / rows / length;
    extents_ = {std::min(rows, cols), std::max(rows, cols), length};
    ModeOrder order = natural_order(x.shape.size());
    std::erase_if(order, [&](std::size_t axis) { return axis == row_axis || axis == tube_axis; });
    order.insert(rows <= cols ? order.begin() : order.end(), row_axis);
    if (tube_axis) order.push_back(*tube_axis);
    sources_ = x.cells_in_order(order);
    basis_ = make_basis(tubal::NamedTransform::fft, length, Scalar::float64);
  }

  void learn_transform(const GappyArray& guess) {
    for (std::size_t i = 0; i < cells_.size(); ++i) cells_[i] = guess.cells[sources_[i]];
    basis_ = make_basis(principal_axes(cells_, extents_[2]).view(), extents_[2], Scalar::float64);
  }

  // Adds its wish for each cell to `wishes`.
  void shrink(const FillBackend& on, const std::vector<double>& current, double share, double decay,
              std::vector<double>& wishes) {
    TubalBackend& backend = on.slices;
    for_each_cell(cells_.size(), on.threads, [&](std::size_t i) {
      const double value = current[sources_[i]];
      dual_[i] = largest_ > 0 ? (dual_[i] - value) * decay : 0;
      cells_[i] = value - dual_[i];
    });
    const Slices slices = backend.to_slices(View::of(cells_.data(), extents_), basis_);
    SliceSvd gram = backend.svd(backend.multiply(slices, slices, Adjoint::right), Vectors::reduced);
    if (largest_ == 0) largest_ = std::max(largest_value(gram.values), 1e-300);
    const double cut = share * share * largest_;
    Matrix<double> kept =
        leading_columns(gram.values, std::max<std::size_t>(count_above(gram.values, cut), 1));
    for (std::size_t i = 0; i < kept.rows() * kept.cols(); ++i) {
      const double ratio = cut / std::max(kept.data()[i], cut);
      const bool is_spared = 5 * (i % kept.cols()) < extents_[0] && ratio < 1;
      kept.data()[i] = 1 - (shrinkage_ == Shrinkage::weighted ? ratio
                            : is_spared                       ? 0
                                                              : std::sqrt(ratio));
    }
    const Slices shrunk =
        backend.multiply(recombine(backend, gram.u, kept, gram.u), slices, Adjoint::neither);
    const Tensor result = backend.deliver(backend.to_tubes(shrunk, basis_), Device::cpu);
    const double* const low_rank = result.data<double>();
    for_each_cell(cells_.size(), on.threads,
                  [&](std::size_t i) { wishes[sources_[i]] += dual_[i] += low_rank[i]; });
  }

 private:
  Shrinkage shrinkage_;
  Extents extents_{};
  Basis basis_;
  std::vector<std::size_t> sources_;
  std::vector<double> dual_;  // Between steps, it has the low-rank part added.
  std::vector<double> cells_;
  double largest_ = 0;  // The first step's largest singular value, squared.
};

GappyArray agree(const FillBackend& backend, const GappyArray& x, GappyArray guess,
                 std::vector<Arrangement> arrangements) {
  const double decay = std::pow(kLastThreshold / kFirstThreshold, 1.0 / (kFillSteps - 1));
  std::vector<double> wishes(x.cells.size());
  for (int step = 0; step < kFillSteps; ++step) {
    for (Arrangement& arrangement : arrangements) {
      check_interrupt();
      arrangement.shrink(backend, guess.cells, kFirstThreshold * std::pow(decay, step), decay,
                         wishes);
    }
    for_each_cell(wishes.size(), backend.threads, [&](std::size_t cell) {
      const double mean = std::exchange(wishes[cell], 0) / static_cast<double>(arrangements.size());
      guess.cells[cell] = x.is_gap(cell) ? mean : x.cells[cell];
    });
  }
  return guess;
}

}  // namespace

Matrix<std::complex<double>> principal_axes(const std::vector<double>& tubes, std::size_t length) {
  const MatrixView<double> rows{tubes.data(), tubes.size() / length, length};
  Matrix<double> axes(length, length);
  multiply(rows.transposed(), rows, axes.data(), length);
  diagonalize(axes);
  Matrix<std::complex<double>> transform(length, length);
  std::copy_n(axes.data(), length * length, transform.data());
  return transform;
}

GappyArray fill_by_unfoldings(const FillBackend& backend, const GappyArray& x, GappyArray guess,
                              Shrinkage shrinkage) {
  std::vector<Arrangement> unfoldings;
  // A matrix's two unfoldings are one.
  for (std::size_t axis = x.shape.size() == 2 ? 1 : 0; axis < x.shape.size(); ++axis)
    unfoldings.emplace_back(x, axis, std::nullopt, shrinkage);
  return agree(backend, x, std::move(guess), std::move(unfoldings));
}

GappyArray fill_by_tubes(const FillBackend& backend, const GappyArray& x, GappyArray guess,
                         std::size_t axis, tubal::TubeBasis basis) {
  ModeOrder others = shortest_first(x.shape);
  std::erase(others, axis);
  std::vector<Arrangement> slices;
  slices.emplace_back(x, others.back(), axis, Shrinkage::weighted);
  if (basis == tubal::TubeBasis::learnt) slices[0].learn_transform(guess);
  return agree(backend, x, std::move(guess), std::move(slices));
}

}  // namespace modeweave::detail
