#include "models/cp/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/random.hpp"
#include "core/shape.hpp"

namespace modeweave::detail {
namespace {

void check_penalty(const char* name, double penalty) {
  if (!std::isfinite(penalty) || penalty < 0)
    refuse(name, " is ", penalty, ", but must be finite and 0 or more");
}

void check_start(const Shape& shape, std::size_t rank, const CpOptions& options) {
  if (!options.init.empty() && options.init.size() != shape.size()) {
    refuse("init has ", options.init.size(), " factors, but the tensor has ", shape.size(),
           " modes");
  }
  for (std::size_t mode = 0; mode < options.init.size(); ++mode) {
    check_matrix(options.init[mode], shape[mode], rank, concat("factor ", mode, " of init"));
  }
  if (options.frozen.empty()) return;
  if (options.init.empty()) refuse("frozen modes need init, to give their factors");
  for (const std::size_t mode : options.frozen) {
    check_mode(mode, shape.size());
    if (std::ranges::count(options.frozen, mode) > 1) refuse("frozen names mode ", mode, " twice");
    if (!is_nonnegative(options, mode)) continue;
    for (std::size_t i = 0; i < shape[mode] * rank; ++i) {
      if (options.init[mode](i / rank, i % rank) < 0)
        refuse("the frozen factor ", mode, " is negative in row ", i / rank);
    }
  }
  if (options.frozen.size() == shape.size())
    refuse("every mode is frozen: there is nothing to fit");
}

void check_positions(const Constraint& constraint, Index dimension) {
  check_penalty("a period", constraint.period);
  std::vector<double> sorted = constraint.positions;
  if (!sorted.empty() && sorted.size() != dimension)
    refuse("mode ", constraint.mode, " has ", dimension, " indices, but ", sorted.size(),
           " positions");
  if (!std::ranges::all_of(sorted, [](double position) { return std::isfinite(position); }))
    refuse("a position of mode ", constraint.mode, " is not finite");
  std::ranges::sort(sorted);
  const double span = sorted.empty() ? dimension - 1.0 : sorted.back() - sorted.front();
  if (constraint.period != 0 && constraint.period <= span)
    refuse("the positions of mode ", constraint.mode, " span more than its period");
}

void check_constraints(const Shape& shape, std::size_t rank, const CpOptions& options) {
  check_penalty("smoothness", options.smoothness.value_or(0));
  if (options.smoothness && std::ranges::none_of(options.constraints, &Constraint::smooth))
    refuse("smoothness is given, but no mode has the constraint 'smooth'");
  for (const Constraint& constraint : options.constraints) {
    const std::size_t mode = constraint.mode;
    check_mode(mode, shape.size());
    if (constraint_on(options, mode) != &constraint)
      refuse("constraints name mode ", mode, " twice");
    check_positions(constraint, shape[mode]);
    check_penalty("l1", constraint.l1.value_or(0));
    if (constraint.l1 && is_likelihood(options.loss))
      refuse("loss '", traits_of(options.loss).name, "' takes no constraint 'l1'");
    if (constraint.orthogonal) {
      if (is_nonnegative(options, mode) || constraint.unimodal || constraint.smooth ||
          constraint.l1 || options.l1 != 0)
        refuse("mode ", mode,
               " is orthogonal, so it can have no bound, other constraint or l1 penalty");
      if (rank > shape[mode])
        refuse("mode ", mode, " has ", shape[mode], " indices, too few for ", rank,
               " orthogonal columns");
    }
    if (!shapes_columns(constraint) && !constraint.simplex) continue;
    if (std::ranges::count(options.frozen, mode) != 0)
      refuse("mode ", mode, " is frozen, so it cannot be constrained");
    const std::size_t width = round_up(rank, 16);
    require_memory(
        8.0 * shape[mode] *
            static_cast<double>(width * (needs_only_mttkrp(work_of(options)) ? 12 : width + 12)),
        concat("the constraint on mode ", mode));
  }
}

}  // namespace

void check_cp_arguments(const Shape& shape, std::size_t rank, const CpOptions& options) {
  check_shape(shape);
  if (shape.size() < 2) refuse("CP needs a tensor of order 2 or more");
  check_rank(rank);
  check_stopping(options.max_iters, options.tol);
  if (!options.mode_order.empty()) check_mode_order(options.mode_order, shape.size());
  check_start(shape, rank, options);
  if (options.starts == std::size_t{0}) refuse("starts must be at least 1");
  if (options.svd_start && !options.init.empty())
    refuse("a start is either given or from the SVD, not both");
  check_penalty("reg", options.reg.value_or(0));
  check_penalty("l1", options.l1);
  if (!(options.validation >= 0 && options.validation <= 0.5))
    refuse("validation is ", options.validation, ", but must be 0 to 0.5");
  const LossTraits& loss = traits_of(options.loss);
  if (const std::optional<double> width = options.huber_delta) {
    if (loss.delta_in_deviations == 0) refuse("loss '", loss.name, "' takes no huber_delta");
    if (!std::isfinite(*width) || *width <= 0)
      refuse("huber_delta is ", *width, ", but must be finite and above 0");
  }
  check_constraints(shape, rank, options);
  if (work_of(options) == Work::counts && is_penalised(options)) {
    refuse(loss.is_for_counts ? "a Poisson" : "a Bernoulli",
           " model takes no reg or l1 penalty, unless missing is 'unknown'");
  }
}

Work work_of(const CpOptions& options) {
  if (options.missing == Missing::unknown || visits_zeros(options)) return Work::stored_cells;
  if (is_likelihood(options.loss)) return Work::counts;
  return options.nonnegative || is_penalised(options) || !options.constraints.empty()
             ? Work::bounded_least_squares
             : Work::least_squares;
}

std::uint64_t fingerprint_of_constraints(const CpOptions& options) {
  std::uint64_t all = 0;
  for (const Constraint& c : options.constraints) {
    std::uint64_t own = mix(c.mode);
    const auto add = [&](double number) { own = mix(own + std::bit_cast<std::uint64_t>(number)); };
    for (const bool flag : {c.nonnegative, c.unimodal, c.simplex, c.smooth}) add(flag ? 1 : 0);
    for (const double number : {c.l1.value_or(-1), c.period, options.smoothness.value_or(-1)})
      add(number);
    std::ranges::for_each(c.positions, add);
    if (c.orthogonal) add(2);
    all += own;
  }
  return all;
}

}  // namespace modeweave::detail
