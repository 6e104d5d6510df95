// ADMM, with a threshold that falls.
#include "analysis/low_rank_fills.hpp"

#include <algorithm>

#include "core/blas.hpp"
#include "core/interrupts.hpp"
#include "models/tubal/basis.hpp"
#include "models/tubal/decompose.hpp"

namespace modeweave::detail {
namespace {

Tensor held_by(TubalBackend& backend, const std::vector<double>& cells) {
  return backend.copy(View::of(cells.data(), {1, 1, cells.size()}), Scalar::float64, Mirror::none);
}

// The array, rearranged as slices that are no taller than they are wide.
class Arrangement {
 public:
  // With no axis for the tubes, there is one slice. The remaining axes make the columns.
  Arrangement(TubalBackend& backend, const GappyArray& x, std::size_t row_axis,
              std::optional<std::size_t> tube_axis, Shrinkage shrinkage,
              const GappyArray* learn_from = nullptr)
      : shrinkage_(shrinkage) {
    const std::size_t rows = x.shape[row_axis];
    const std::size_t length = tube_axis ? x.shape[*tube_axis] : 1;
    const std::size_t cols = x.cells.size() / rows / length;
    extents_ = {std::min(rows, cols), std::max(rows, cols), length};
    ModeOrder order = natural_order(x.shape.size());
    std::erase_if(order, [&](std::size_t axis) { return axis == row_axis || axis == tube_axis; });
    order.insert(rows <= cols ? order.begin() : order.end(), row_axis);
    if (tube_axis) order.push_back(*tube_axis);
    const std::vector<std::size_t> sources = x.cells_in_order(order);
    sources_ = held_by(backend, std::vector<double>(sources.begin(), sources.end()));
    dual_ = backend.allocate(Scalar::float64, extents_);
    basis_ = learn_from != nullptr
                 ? make_basis(principal_axes(learn_from->permuted(order).cells, length).view(),
                              length, Scalar::float64)
                 : make_basis(tubal::NamedTransform::fft, length, Scalar::float64);
  }

  // Adds its local estimate for each cell to the step's, of which it may be the first.
  void shrink(TubalBackend& backend, ConsensusStep step, double share, bool is_first) {
    Tensor cells = backend.allocate(Scalar::float64, extents_);
    step.cells = cells.data<double>();
    step.dual = dual_.data<double>();
    step.sources = sources_.data<double>();
    step.is_first = largest_ == 0;
    backend.take_step(step);
    const Slices slices = backend.to_slices(cells, basis_);
    SliceSvd gram = backend.svd(backend.multiply(slices, slices, Adjoint::right), Vectors::reduced);
    if (largest_ == 0) largest_ = std::max(largest_value(gram.values), 1e-300);
    const double cut = share * share * largest_;
    Matrix<double> kept =
        leading_columns(gram.values, std::max<std::size_t>(count_above(gram.values, cut), 1));
    for (std::size_t i = 0; i < kept.rows() * kept.cols(); ++i)
      kept.data()[i] = kept_fraction(shrinkage_, kept.data()[i], cut, i % kept.cols(), extents_[0]);
    const Slices shrunk =
        backend.multiply(recombine(backend, gram.u, kept, gram.u), slices, Adjoint::neither);
    cells = backend.to_tubes(shrunk, basis_);
    step.phase = ConsensusStep::Phase::scatter;
    step.cells = cells.data<double>();
    step.is_first = is_first;
    backend.take_step(step);
  }

 private:
  Shrinkage shrinkage_;
  Extents extents_{};
  Basis basis_;
  Tensor sources_;
  Tensor dual_;         // Between steps, it has the low-rank part added.
  double largest_ = 0;  // The first step's largest singular value, squared.
};

GappyArray agree(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                 std::vector<Arrangement> arrangements, Thresholds thresholds) {
  const Tensor data = held_by(backend, x.cells);
  const Tensor current = held_by(backend, guess.cells);
  const Tensor local_estimates = backend.allocate(Scalar::float64, data.shape);
  const auto step_of = [&](ConsensusStep::Phase phase, double factor) {
    return ConsensusStep{phase,
                         false,
                         data.size(),
                         factor,
                         data.data<double>(),
                         current.data<double>(),
                         local_estimates.data<double>(),
                         nullptr,
                         nullptr};
  };
  for (int step = 0; step < thresholds.steps; ++step) {
    for (Arrangement& arrangement : arrangements) {
      check_interrupt();
      arrangement.shrink(backend, step_of(ConsensusStep::Phase::gather, thresholds.decay()),
                         thresholds.at(step), &arrangement == arrangements.data());
    }
    backend.take_step(
        step_of(ConsensusStep::Phase::merge, static_cast<double>(arrangements.size())));
  }
  const Tensor result = backend.deliver(current, Device::cpu);
  std::copy_n(result.data<double>(), result.size(), guess.cells.begin());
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

GappyArray fill_by_unfoldings(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                              Shrinkage shrinkage, Thresholds thresholds) {
  std::vector<Arrangement> unfoldings;
  // A matrix's two unfoldings are one.
  for (std::size_t axis = x.shape.size() == 2 ? 1 : 0; axis < x.shape.size(); ++axis)
    unfoldings.emplace_back(backend, x, axis, std::nullopt, shrinkage);
  return agree(backend, x, std::move(guess), std::move(unfoldings), thresholds);
}

GappyArray fill_by_tubes(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                         std::size_t axis, tubal::TubeBasis basis, Thresholds thresholds) {
  ModeOrder others = shortest_first(x.shape);
  std::erase(others, axis);
  std::vector<Arrangement> slices;
  slices.emplace_back(backend, x, others.back(), axis, Shrinkage::weighted,
                      basis == tubal::TubeBasis::learnt ? &guess : nullptr);
  return agree(backend, x, std::move(guess), std::move(slices), thresholds);
}

}  // namespace modeweave::detail
