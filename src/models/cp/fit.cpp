#include "models/cp/fit.hpp"

#include "core/blas.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/constrained_engine.hpp"
#include "models/cp/method.hpp"

namespace modeweave::detail {

namespace {

// The multiplications of the sweeps that one iteration of each start may take in all. Below this,
// a fit is over in a moment.
constexpr double kCheapWork = 8e6;
constexpr double kMostStarts = 8;

// It goes by the problem's size alone, so that a seed gives one answer on any machine.
double iteration_work(const Shape& shape, const Fit& fit) {
  const auto rank = static_cast<double>(fit.rank);
  const double cells = fit.cells != nullptr ? fit.count(*fit.cells) : cells_in(shape);
  const double rows = std::accumulate(shape.begin(), shape.end(), 0.0);
  const double sweep = (cells * static_cast<double>(shape.size()) + rows * rank) * rank;
  return needs_only_mttkrp(work_of(fit.options)) ? sweep : 4 * sweep;
}

template <class T>
struct Running {
  std::unique_ptr<Engine<T>> engine;
  std::unique_ptr<CpMethod<T>> method;

  void stop() {
    method.reset();
    engine.reset();
  }

  Method& start(std::unique_ptr<Engine<T>> made, const Fit& fit) {
    engine = with_constraints(std::move(made), fit, [this] { return method->noise_variance(); });
    require_nonzero(engine->value_scale());
    const Work work = work_of(fit.options);
    const bool samples =
        samples_zeros(fit.options) && fit.count(*fit.cells) < cells_in(engine->shape());
    const bool multiplies = work == Work::counts && (samples || is_for_counts(fit.options.loss));
    method = (work == Work::least_squares           ? make_als<T>
              : work == Work::bounded_least_squares ? make_hals<T>
              : multiplies                          ? make_poisson<T>
              : is_likelihood(fit.options.loss)     ? make_newton<T>
                                                    : make_completion<T>)(*engine, fit);
    return *method;
  }
};

}  // namespace

template <class T>
RawModel<T> fit_cp(const Shape& shape, const EngineMakers<T>& engines, Fit fit) {
  const CpOptions& options = fit.options;
  const bool visits_cells = work_of(options) == Work::stored_cells;
  if (visits_cells && fit.count(*fit.cells) == 0)
    refuse("no cell is observed: there is nothing to fit");
  const SerialBlas serial_blas;
  Running<T> wide;
  Running<float> narrow;
  Plan plan{[&](Stage stage) -> Method& {
    wide.stop();
    narrow.stop();
    fit.stage = stage;
    return stage.is_narrow != 0 && engines.make_narrow ? narrow.start(engines.make_narrow(), fit)
                                                       : wide.start(engines.make(), fit);
  }};
  const double affordable = kCheapWork / iteration_work(shape, fit);
  const bool is_free = options.tol > 0 && options.init.empty();
  plan.starts = options.starts.value_or(
      static_cast<std::size_t>(std::clamp(affordable, 1.0, is_free ? kMostStarts : 1)));
  plan.begins_narrow = sizeof(T) == 8 && engines.make_narrow && affordable < 1 && options.tol > 0 &&
                       options.max_iters > 2 && fit.free_modes(shape).size() > 1;
  Trace trace = solve(plan, {fit.free_modes(shape), options}, fit.team);
  return wide.method->finish(std::move(trace));
}

template RawModel<float> fit_cp(const Shape&, const EngineMakers<float>&, Fit);
template RawModel<double> fit_cp(const Shape&, const EngineMakers<double>&, Fit);

}  // namespace modeweave::detail
