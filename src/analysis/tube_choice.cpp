#include "analysis/tube_choice.hpp"

#include "core/errors.hpp"
#include "core/interrupts.hpp"
#include "models/tubal/basis.hpp"
#include "models/tubal/recovery.hpp"

namespace modeweave::detail {
namespace {

using tubal::TubeBasis;
using Axes = std::vector<std::size_t>;

std::size_t tube_length(const Shape& shape, const Axes& axes) {
  std::size_t length = 1;
  for (const std::size_t axis : axes) length *= shape[axis];
  return length;
}

GappyArray with_tubes_last(const GappyArray& x, const Axes& axes) {
  ModeOrder order = natural_order(x.shape.size());
  for (const std::size_t axis : axes) std::erase(order, axis);
  order.insert(order.end(), axes.begin(), axes.end());
  return x.permuted(order);
}

Matrix<std::complex<double>> learnt_from(const GappyArray& guess, const Axes& axes) {
  return principal_axes(with_tubes_last(guess, axes).cells, tube_length(guess.shape, axes));
}

GappyArray first_guess(TubalBackend& backend, const GappyArray& x) {
  return fill_by_unfoldings(backend, x, with_no_gaps(x), Shrinkage::weighted);
}

// The last axes and the FFT come first, and win a tie.
std::vector<tubal::TubeChoice> tube_candidates(const Shape& shape,
                                               const tubal::TubeOptions& options) {
  std::vector<Axes> places = {options.axes};
  if (options.axes.empty()) {
    places = shape.size() == 3 ? std::vector<Axes>{{2}, {1}, {0}}
                               : std::vector<Axes>{{2, 3}, {1, 3}, {0, 3}, {1, 2}, {0, 2}, {0, 1}};
  }
  std::vector<tubal::TubeChoice> candidates;
  for (const Axes& axes : places) {
    const std::size_t length = tube_length(shape, axes);
    for (const TubeBasis basis : {TubeBasis::fft, TubeBasis::dct, TubeBasis::learnt}) {
      const bool fits = basis == TubeBasis::learnt ? length <= kLongestLearntTube
                                                   : axes.size() == 1 || length <= kLongestPlane;
      if (fits && basis == options.basis.value_or(basis)) candidates.push_back({axes, basis});
    }
  }
  if (candidates.empty()) {
    refuse("the tubes are too long: a learnt transform takes ", kLongestLearntTube,
           " cells, and one along two axes ", kLongestPlane);
  }
  return candidates;
}

// Completes a copy with some known cells hidden, under each candidate.
class TubeTrial {
 public:
  TubeTrial(TubalBackend& backend, const GappyArray& x, std::uint64_t seed)
      : backend_(backend), rest_(x), hidden_{x.shape, std::vector(x.cells.size(), std::nan(""))} {
    if (x.gaps() == 0 || x.gaps() == x.cells.size()) return;
    for (const std::size_t cell : cells_to_hide(x, seed).cells)
      std::swap(rest_.cells[cell], hidden_.cells[cell]);
  }

  [[nodiscard]] bool is_empty() const { return hidden_.gaps() == hidden_.cells.size(); }

  double rmse(const tubal::TubeChoice& choice) {
    constexpr double kRoughTol = 1e-3;
    const GappyArray rest = with_tubes_last(rest_, choice.axes);
    const Extents shape{rest.shape[0], rest.shape[1], tube_length(rest_.shape, choice.axes)};
    const std::size_t channels = rest.shape.size() == 4 ? rest.shape[3] : 1;
    tubal::Transform transform =
        choice.basis == TubeBasis::dct ? tubal::NamedTransform::dct : tubal::NamedTransform::fft;
    Matrix<std::complex<double>> matrix;
    if (choice.basis == TubeBasis::learnt) {
      if (guess_.cells.empty()) guess_ = first_guess(backend_, rest_);
      matrix = learnt_from(guess_, choice.axes);
    } else if (channels > 1) {
      matrix = plane_transform(std::get<0>(transform), shape[2], channels);
    }
    if (matrix.rows() != 0) transform = matrix.view();
    const Tensor filled =
        recover(backend_, RecoveryTask::completion, View::of(rest.cells.data(), shape),
                make_basis(transform, shape[2], Scalar::float64),
                {.tol = kRoughTol,
                 .progress = [](std::size_t, double) { check_interrupt(); },
                 .channels = channels})
            .low_rank;
    const GappyArray hidden = with_tubes_last(hidden_, choice.axes);
    double squares = 0;
    for (std::size_t cell = 0; cell < hidden.cells.size(); ++cell) {
      if (!hidden.is_gap(cell))
        squares += std::pow(filled.data<double>()[cell] - hidden.cells[cell], 2);
    }
    return std::sqrt(squares / static_cast<double>(hidden.cells.size() - hidden.gaps()));
  }

 private:
  TubalBackend& backend_;
  GappyArray rest_;
  GappyArray hidden_;  // NaN elsewhere.
  GappyArray guess_;
};

}  // namespace

tubal::TubeChoice best_tubes(TubalBackend& backend, const GappyArray& x,
                             const tubal::TubeOptions& options) {
  std::vector<tubal::TubeChoice> candidates = tube_candidates(x.shape, options);
  if (candidates.size() > 1) {
    TubeTrial trial(backend, x.middle(2 * kTrialCells), options.seed);
    if (trial.is_empty()) candidates.resize(1);
    for (tubal::TubeChoice& candidate : candidates)
      candidate.rmse = trial.is_empty() ? std::nan("") : trial.rmse(candidate);
  }
  tubal::TubeChoice best = std::ranges::min(candidates, {}, &tubal::TubeChoice::rmse);
  if (best.basis == TubeBasis::learnt)
    best.learnt = learnt_from(first_guess(backend, x), best.axes);
  return best;
}

}  // namespace modeweave::detail
