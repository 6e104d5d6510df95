#include "models/cp/fit.hpp"

#include "core/blas.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/moves/moves.hpp"
#include "models/cp/moves/widening.hpp"
#include "models/cp/running.hpp"
#include "models/cp/with_gaps.hpp"
#include "solve/heuristics.hpp"
#include "sparse/fingerprint.hpp"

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

Method method_for(const Shape& shape, const Fit& fit) {
  const Work work = work_of(fit.options);
  if (needs_only_mttkrp(work)) return work == Work::least_squares ? Method::als : Method::hals;
  const bool samples = samples_zeros(fit.options) && fit.count(*fit.cells) < cells_in(shape);
  if (work == Work::counts && (samples || is_for_counts(fit.options.loss)))
    return Method::multiplicative;
  return is_likelihood(fit.options.loss) ? Method::newton : Method::variational;
}

Identity identity_of(const Shape& shape, const Fit& fit, double norm, std::size_t float_bytes) {
  const CpOptions& options = fit.options;
  std::vector<double> kind = numbers(options.loss, options.nonnegative, options.missing);
  if (!options.constraints.empty()) kind.push_back(halves(fingerprint_of_constraints(options))[0]);
  std::uint64_t frozen = 0;
  for (std::size_t mode = 0; mode < options.init.size(); ++mode) {
    if (fit.is_frozen(mode)) frozen = mix(frozen + fingerprint(options.init[mode]));
  }
  const ModeOrder modes = fit.free_modes(shape);
  const bool validates = options.missing == Missing::unknown && options.tol > 0;
  return {{"shape", {shape.begin(), shape.end()}},
          {"tensor", {norm}},
          {"rank", numbers(fit.rank)},
          {"kind of model", kind},
          {"dtype", numbers(float_bytes)},
          {"seed", halves(options.seed)},
          {"penalty", {options.reg.value_or(-1), options.l1}},
          {"set or order of modes to update", {modes.begin(), modes.end()}},
          {"validation fraction", {validates ? options.validation : 0}},
          {"tensor's cells", halves(fit.tensor_fingerprint)},
          {"frozen factor", halves(frozen)},
          {"huber_delta", {options.huber_delta.value_or(-1)}}};
}

// With tol=0, it is the textbook's: one descent from each start that was asked for.
Search search_for(const Shape& shape, const Fit& fit, Method method, bool may_use_float32) {
  const CpOptions& options = fit.options;
  Search search{fit.free_modes(shape), Plateau::with_momentum(options.tol),
                options.starts.value_or(1), !options.starts};
  // A multiplicative iteration has several sweeps, and its fit is a log-likelihood per event.
  if (method == Method::multiplicative) search.stop = {options.tol};
  if (search.modes.size() == 1 || fit.is_polish) search.stop.patience = 1;
  if (options.tol == 0) return search;
  const double affordable = kCheapWork / iteration_work(shape, fit);
  // A start that is only to converge spends nothing on held-out cells and escapes.
  const bool converges =
      options.missing == Missing::unknown && gap_options(fit).goal == Goal::components;
  const double starts = std::clamp((converges ? 3 : 1) * affordable, 1.0, kMostStarts);
  if (!options.starts && options.init.empty() && is_on("starts"))
    search.starts = static_cast<std::size_t>(starts);
  const auto anneal = [](Solver& solver, const Situation&) {
    return static_cast<CpSolver&>(solver).start_by_annealing();
  };
  if (starts >= 2 && options.init.empty()) search.openings = {{"annealing", anneal}};
  if (may_use_float32 && affordable < 1 && options.max_iters > 2 && search.modes.size() > 1 &&
      is_on("float32"))
    search.precision = Precision::float32_first;
  search.race_length = fit.race_length;
  if (options.frozen.empty()) add_moves(search, shape, fit, method);
  return search;
}

}  // namespace

template <class T>
RawModel<T> fit_cp(const Shape& shape, const EngineMakers<T>& engines, Fit fit) {
  const CpOptions& options = fit.options;
  if (work_of(options) == Work::stored_cells && fit.count(*fit.cells) == 0)
    refuse("no cell is observed: there is nothing to fit");
  const SerialBlas serial_blas;
  const Method method = method_for(shape, fit);
  Search search = search_for(shape, fit, method, sizeof(T) == 8 && engines.make_float32);
  if (is_worth_widening(shape, fit)) {
    const auto open = [&](Solver& solver, const Situation&) {
      std::optional<CpParameters> model =
          search.precision == Precision::float32_first
              ? widened_start<float>(engines.make_float32, engines.make_core, shape, fit, method)
              : widened_start<T>(engines.make, engines.make_core, shape, fit, method);
      if (model) static_cast<CpSolver&>(solver).set_parameters(std::move(*model));
      return model.has_value();
    };
    search.openings = {{"widening", open}};
  }
  const Fit whole = fit;
  std::optional<Gaps> gaps;
  if (options.missing == Missing::unknown && options.tol > 0)
    gaps.emplace(*fit.cells, gap_options(fit), fit.team, fit.threads);

  Running<T> own;
  Running<float> float32;
  Strengths strengths;
  CpSolver* solver = nullptr;
  const auto make = [&](const Bitif* cells, std::size_t start, bool in_float32) -> Solver& {
    own.stop();
    float32.stop();
    fit.cells = cells;
    fit.start = start;
    solver = in_float32 && engines.make_float32
                 ? &float32.start(engines.make_float32(cells, fit.rank), fit, method, strengths)
                 : &own.start(engines.make(cells, fit.rank), fit, method, strengths);
    return *solver;
  };
  const Control control = Control::of(options, fit.cells, [&](const Solver&) {
    const ValueScale values = solver->values();
    const double norm = gaps ? gaps->norm() : std::sqrt(values.squared_norm) / values.scale;
    return identity_of(shape, whole, norm, sizeof(T));
  });
  const auto on_all = [&](std::size_t start, bool in_float32) -> Solver& {
    return make(whole.cells, start, in_float32);
  };
  const auto attempt = [&](const Attempt& next) -> Solver& {
    fit.converges = next.converges;
    return make(&next.cells, next.start, next.in_float32);
  };
  Trace trace =
      gaps ? gaps->drive(
                 attempt, [&] { return evaluator_of(solver->parameters()); }, search, control)
           : drive(on_all, search, control, fit.team);
  const std::array names{"ALS", "HALS", "multiplicative updates", "damped Newton",
                         "variational Bayes"};
  trace.settings["method"] = names.at(static_cast<std::size_t>(method));
  RawModel<T> model = own.solver->finish();
  model.trace = std::move(trace);
  for (auto& [mode, learnt] : strengths) model.learnt[concat("smoothness/", mode)] = learnt;
  if (gaps) conclude(model, *gaps, whole);
  return model;
}

template RawModel<float> fit_cp(const Shape&, const EngineMakers<float>&, Fit);
template RawModel<double> fit_cp(const Shape&, const EngineMakers<double>&, Fit);

}  // namespace modeweave::detail
