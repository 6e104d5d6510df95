#include "models/cp/moves/moves.hpp"

#include <bit>

#include "core/blas.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/moves/large_cells.hpp"
#include "models/cp/moves/merge_and_split.hpp"
#include "models/cp/start.hpp"

namespace modeweave::detail {
namespace {

// In a denser tensor, a lone large cell is more likely an outlier than a pattern.
constexpr double kMostStored = 0.01;
constexpr std::size_t kSplitsInARow = 3;

std::uint64_t seed_at(const Fit& fit, const Situation& now) { return fit.seed() + now.iterations; }
bool is_exact(const Situation& now) { return 1 - now.fits.back() < kExactError; }
bool has_fallen(double fit, double before) {
  return std::pow(1 - fit, 2) < (1 - kWorthwhile) * std::pow(1 - before, 2);
}

CpParameters only_with(CpParameters model, const std::function<bool(std::size_t)>& is_kept) {
  std::vector<double> scales(model.weights.size());
  for (std::size_t r = 0; r < scales.size(); ++r) scales[r] = is_kept(r) ? 1 : 0;
  for (Matrix<double>& factor : model.factors)
    scale_columns(factor.data(), factor.rows(), scales.size(), scales);
  return model;
}

void draw_anew(CpParameters& model, const ModeOrder& components, double weight, const Fit& fit,
               std::uint64_t seed) {
  Shape shape;
  for (const Matrix<double>& factor : model.factors)
    shape.push_back(static_cast<Index>(factor.rows()));
  const std::vector<Matrix<double>> fresh = signed_start(shape, fit.rank, seed);
  for (const std::size_t r : components) {
    model.weights[r] = weight;
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const bool is_bounded = is_nonnegative(fit.options, mode);
      for (std::size_t i = 0; i < shape[mode]; ++i)
        model.factors[mode](i, r) = (is_bounded ? std::abs(fresh[mode](i, r)) : fresh[mode](i, r)) *
                                    std::sqrt(12.0 / shape[mode]);
    }
  }
}

// Every column chases a component that dominates, and two that share it never part. So one column
// converges on it alone, and the others start again on what is left.
bool isolate_mean(CpSolver& solver, const Fit& fit, const Situation& now) {
  const bool is_fresh = now.iterations == 1 && now.fit_at_last_move == -HUGE_VAL;
  if (!is_fresh || now.fits.back() <= kDominatedFit || is_exact(now)) return false;
  const std::vector<double> norms = solver.components().norms;
  const auto largest = static_cast<std::size_t>(std::ranges::max_element(norms) - norms.begin());
  solver.set_parameters(
      only_with(solver.parameters(), [&](std::size_t r) { return r == largest; }));
  solver.sweep();
  solver.sweep();
  CpParameters model = solver.parameters();
  const double missed = (1 - now.fits.back()) * solver.components().norms[largest];
  ModeOrder others = natural_order(fit.rank);
  std::erase(others, largest);
  draw_anew(model, others, missed / static_cast<double>(fit.rank), fit, fit.seed());
  solver.set_parameters(std::move(model));
  return true;
}

// A column that lies within the span of the others in two modes, where it need not.
std::optional<std::size_t> dependent_column(const std::vector<Columns>& modes, const Shape& shape) {
  constexpr double kWithinSpan = 1e-3;  // A squared sine.
  const std::size_t rank = modes[0].norms.size();
  std::vector<std::vector<double>> distances(rank, std::vector<double>(2, kWithinSpan));
  for (std::size_t mode = 0; mode < modes.size(); ++mode) {
    Matrix<double> inverse = modes[mode].cosines;
    for (std::size_t r = 0; r < rank; ++r) inverse(r, r) = 1 + kWithinSpan / 100;
    if (shape[mode] < rank || !invert_positive_definite(inverse)) continue;
    for (std::size_t r = 0; r < rank; ++r) distances[r].push_back(1 / inverse(r, r));
  }
  for (std::vector<double>& own : distances) std::ranges::sort(own);
  const auto nearest =
      std::ranges::min_element(distances, {}, [](const auto& own) { return own[1]; });
  if ((*nearest)[1] >= kWithinSpan) return std::nullopt;
  return static_cast<std::size_t>(nearest - distances.begin());
}

// Three columns can share two components while another has none, and no step then frees one. As the
// descent slows, such a column is dropped. If the others make up for it, it starts again on what is
// left.
bool free_redundant(CpSolver& solver, const Shape& shape, const Fit& fit, const Situation& now) {
  constexpr int kSweeps = 12;
  const std::span<const double> fits = now.fits;
  const auto slows = [&](double bar) {
    const std::size_t last = fits.size() - 1;
    return std::abs(fits[last] - fits[last - 1]) < bar &&
           (last == 1 || std::abs(fits[last - 1] - fits[last - 2]) >= bar);
  };
  if (fits.size() < 2 || !(slows(10 * fit.options.tol) || slows(fit.options.tol)) ||
      is_exact(now) || !has_fallen(fits.back(), now.fit_at_last_move))
    return false;
  const std::optional<std::size_t> column = dependent_column(solver.columns(), shape);
  if (!column) return false;
  CpParameters model = solver.parameters();
  solver.set_parameters(only_with(model, [&](std::size_t r) { return r != *column; }));
  const double left = std::pow(1 - fits.back(), 2);
  const double allowed =
      left + std::min(0.02 * left, 0.01 * (1 - left) / static_cast<double>(fit.rank));
  bool is_made_up = false;
  for (int sweep = 0; sweep < kSweeps && !is_made_up; ++sweep) {
    for (const std::size_t mode : fit.free_modes(shape)) solver.update(mode);
    is_made_up = std::pow(1 - solver.end_iteration().fit, 2) < allowed;
  }
  if (is_made_up) {
    const double missed = std::sqrt(left * solver.values().squared_norm) / solver.values().scale;
    draw_anew(model = solver.parameters(), {*column}, missed / static_cast<double>(fit.rank), fit,
              seed_at(fit, now));
  }
  solver.set_parameters(std::move(model));
  return true;
}

// It looks after 3, 6, 12 and so on iterations, and as a descent slows.
bool take_up_large_cells(CpSolver& solver, const Fit& fit, const Situation& now) {
  const std::span<const double> fits = now.fits.last(std::min<std::size_t>(now.fits.size(), 3));
  const double tol = fit.options.tol;
  const bool slows =
      fits.size() == 3 && std::abs(fits[2] - fits[1]) < tol && std::abs(fits[1] - fits[0]) >= tol;
  if (!slows && (now.iterations % 3 != 0 || !std::has_single_bit(now.iterations / 3))) return false;
  Columns all = solver.components();
  Pruning pruning(std::move(all.norms), std::move(all.cosines));
  std::vector<LargeCell> cells = large_cells(fit, pruning.cheapest().second);
  if (cells.empty()) return false;
  CpParameters model = solver.parameters();
  if (!move_to_large_cells(model, std::move(pruning), std::move(cells),
                           is_nonnegative(fit.options)))
    return false;
  solver.set_parameters(std::move(model));
  return true;
}

// It waits until the descent has slowed, and is repeated only if the last one paid.
bool restart_dead(CpSolver& solver, const Fit& fit, const Situation& now) {
  const std::span<const double> fits = now.fits;
  if (fits.size() < 2 || has_fallen(fits.back(), fits[fits.size() - 2]) ||
      !has_fallen(fits.back(), now.fit_at_last_move) || is_exact(now))
    return false;
  const std::vector<std::size_t> dead = solver.dead_components();
  if (!dead.empty()) solver.restart(dead, seed_at(fit, now));
  return !dead.empty();
}

// A descent can end with a component missing, and another doing little.
bool restart_weakest(CpSolver& solver, const Fit& fit, const Situation& now) {
  if (now.failures != 0 || is_exact(now) || !solver.dead_components().empty()) return false;
  Columns all = solver.components();
  solver.restart({Pruning(std::move(all.norms), std::move(all.cosines)).cheapest().first},
                 seed_at(fit, now));
  return true;
}

std::size_t splits_in_a_row(const Fit& fit) { return std::min(kSplitsInARow, fit.rank - 1); }

bool merge_two_and_split_one(CpSolver& solver, const Fit& fit, const Situation& now) {
  if (now.failures >= splits_in_a_row(fit)) return false;
  CpParameters model = solver.parameters();
  merge_and_split(model.factors, now.failures, seed_at(fit, now), fit.threads);
  solver.set_parameters(std::move(model));
  return true;
}

bool perturb_all(CpSolver& solver, const Fit& fit, const Situation& now) {
  if (now.failures > splits_in_a_row(fit)) return false;
  CpParameters model = solver.parameters();
  perturb(model.factors, seed_at(fit, now));
  solver.set_parameters(std::move(model));
  return true;
}

}  // namespace

void add_moves(Search& search, const Shape& shape, const Fit& fit, Method method) {
  const auto move = [&fit](const char* name,
                           bool (*apply)(CpSolver&, const Fit&, const Situation&)) {
    return Move{name, [&fit, apply](Solver& solver, const Situation& now) {
                  return apply(static_cast<CpSolver&>(solver), fit, now);
                }};
  };
  const CpOptions& options = fit.options;
  if (is_plain_least_squares(options) && options.init.empty()) {
    if (fit.rank > 1) search.repairs.push_back(move("isolate_mean", isolate_mean));
    if (fit.cells != nullptr && fit.count(*fit.cells) < kMostStored * cells_in(shape)) {
      // Among so many zeros, this is what moves a spare column to where it gains.
      search.repairs.push_back(move("large_cells", take_up_large_cells));
    } else if (fit.rank > 1 && shape.size() > 2) {
      search.repairs.push_back(
          {"free_redundant", [&fit, shape](Solver& solver, const Situation& now) {
             return free_redundant(static_cast<CpSolver&>(solver), shape, fit, now);
           }});
    }
  }
  if (method == Method::variational) {
    if (!is_penalised(options)) search.repairs.push_back(move("restart_dead", restart_dead));
    search.escapes.push_back(move("restart_weakest", restart_weakest));
  }
  if (method == Method::multiplicative && fit.rank > 1)
    search.escapes = {move("merge_and_split", merge_two_and_split_one),
                      move("perturbation", perturb_all)};
}

}  // namespace modeweave::detail
