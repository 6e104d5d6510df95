#include "models/cp/moves/widening.hpp"

#include "models/cp/arguments.hpp"
#include "models/cp/moves/moves.hpp"
#include "models/cp/moves/pruning.hpp"
#include "models/cp/moves/wide_core.hpp"
#include "models/cp/running.hpp"
#include "solve/heuristics.hpp"

namespace modeweave::detail {
namespace {

// A descent is slower where a core pays. A slight ridge then keeps the spare components from
// diverging in pairs, which pruning could not undo.
constexpr std::size_t kWideSweeps = 4;
constexpr std::size_t kWideSweepsForCore = 6;
constexpr double kRidgeForCore = 1e-3;

// How slowly the spare components go.
struct Pace {
  std::size_t cuts;
  std::size_t sweeps_between;
  std::size_t sweeps_around;  // At most, before the first cut and after the last.
};
constexpr Pace kOnTensor{3, 1, 0};
constexpr Pace kOnCore{5, 8, 30};

// It begins with that mode, and gives the fit.
double sweep_from(CpSolver& solver, std::size_t first, ModeOrder modes, const CpOptions& options) {
  std::ranges::rotate(modes, std::ranges::find(modes, first));
  for (const std::size_t mode : modes) {
    if (options.check_interrupt) options.check_interrupt();
    solver.update(mode);
  }
  return solver.end_iteration().fit;
}

template <class T>
std::optional<CpParameters> only(const ModeOrder& alive, RawModel<T> wide) {
  CpParameters kept;
  for (const std::size_t r : alive) {
    double& weight = kept.weights.emplace_back(wide.weights[r]);
    for (const std::vector<double>& norms : wide.norms) weight /= norms[r];
    // A dead component could never come back.
    if (!(weight > 0 && weight < HUGE_VAL)) return std::nullopt;
  }
  for (Matrix<T>& factor : wide.factors) {
    Matrix<double>& columns = kept.factors.emplace_back(factor.rows(), alive.size());
    for (std::size_t i = 0; i < factor.rows(); ++i) {
      for (std::size_t r = 0; r < alive.size(); ++r) columns(i, r) = factor(i, alive[r]);
    }
    factor = {};
  }
  return kept;
}

// The solver is then spent.
template <class T>
std::optional<CpParameters> prune(EngineSolver<T>& wide, const Fit& fit, const Shape& shape,
                                  Pace pace) {
  ModeOrder alive = natural_order(2 * fit.rank);
  const ModeOrder order = fit.free_modes(shape);
  std::size_t first = order[0];
  const auto descend = [&](std::size_t most) {
    std::vector<double> fits;
    while (fits.size() < most && !Plateau::with_momentum(fit.options.tol).is_reached(fits, 0))
      fits.push_back(sweep_from(wide, first, order, fit.options));
  };
  for (std::size_t left = pace.cuts; alive.size() > fit.rank; --left) {
    descend(left == pace.cuts ? pace.sweeps_around / 2 : pace.sweeps_between);
    const std::vector<Columns> modes = wide.columns();
    // The last choices are the hardest, so they are made a few at a time.
    const std::size_t count = ceil_div(2 * (alive.size() - fit.rank), left + 1);
    std::vector<Cut> cuts;
    for (const std::size_t mode : order) cuts.push_back(cheapest_cut(modes, mode, alive, count));
    const Cut& cut = *std::ranges::min_element(cuts, {}, &Cut::loss);
    for (const std::size_t r : cut.components) std::erase(alive, r);
    wide.drop(cut.components);
    first = cut.mode;
  }
  if (pace.sweeps_around == 0) {
    wide.update(first);
    wide.end_iteration();
  }
  descend(pace.sweeps_around);
  return only(alive, wide.finish());
}

}  // namespace

// A matrix has no poor minima. At a high rank, one component more or less hardly changes a fit.
bool is_worth_widening(const Shape& shape, const Fit& fit) {
  return fit.may_widen && fit.options.tol > 0 && fit.options.init.empty() &&
         is_plain_least_squares(fit.options) && shape.size() > 2 && fit.rank <= 128;
}

template <class T>
std::optional<CpParameters> widened_start(const EngineMakerOf<T>& make,
                                          const CoreEngineMaker& make_core, const Shape& shape,
                                          const Fit& fit, Method method) {
  const bool has_core = make_core && method == Method::als && is_on("wide_core") &&
                        wide_core_pays(shape, fit.count(*fit.cells), 2 * fit.rank);
  Fit wider = fit;
  wider.rank *= 2;
  wider.is_wide = true;
  wider.ridge = has_core ? kRidgeForCore : 0;
  Running<T> wide;
  Strengths none;
  wide.start(make(fit.cells, wider.rank), wider, method, none).start();
  const ModeOrder order = fit.free_modes(shape);
  for (std::size_t sweep = 0; sweep < (has_core ? kWideSweepsForCore : kWideSweeps); ++sweep) {
    const double found = sweep_from(*wide.solver, order[0], order, fit.options);
    if (std::isnan(found) || (sweep == 0 && found > kDominatedFit)) return std::nullopt;
  }
  if (!has_core) return prune(*wide.solver, fit, shape, kOnTensor);
  const ValueScale values = wide.solver->values();
  RawModel<T> raw = wide.solver->finish();
  wide.stop();
  WideCore core = wide_core(std::move(raw), *make(fit.cells, 0));
  Running<double> small;
  small.start(make_core(core.tensor, values, wider.rank), wider, method, none)
      .set_parameters(std::move(core.model));
  std::optional<CpParameters> model = prune(*small.solver, fit, core.tensor.core.shape, kOnCore);
  for (std::size_t mode = 0; model && mode < shape.size(); ++mode)
    model->factors[mode] = core.tensor.expanded(mode, model->factors[mode].view());
  return model;
}

template std::optional<CpParameters> widened_start(const EngineMakerOf<float>&,
                                                   const CoreEngineMaker&, const Shape&, const Fit&,
                                                   Method);
template std::optional<CpParameters> widened_start(const EngineMakerOf<double>&,
                                                   const CoreEngineMaker&, const Shape&, const Fit&,
                                                   Method);

}  // namespace modeweave::detail
