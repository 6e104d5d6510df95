#include "models/cp/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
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
    if (!is_nonnegative(options)) continue;
    for (std::size_t i = 0; i < shape[mode] * rank; ++i) {
      if (options.init[mode](i / rank, i % rank) < 0)
        refuse("the frozen factor ", mode, " is negative in row ", i / rank);
    }
  }
  if (options.frozen.size() == shape.size())
    refuse("every mode is frozen: there is nothing to fit");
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
    if (loss.deviations_wide == 0) refuse("loss '", loss.name, "' takes no huber_delta");
    if (!std::isfinite(*width) || *width <= 0)
      refuse("huber_delta is ", *width, ", but must be finite and above 0");
  }
  if (!loss.is_for_counts) return;
  if (options.missing == Missing::unknown)
    refuse("a Poisson model counts absent cells as zeros, so missing cannot be 'unknown'");
  if (is_penalised(options)) refuse("a Poisson model takes no reg or l1 penalty");
}

Work work_of(const CpOptions& options) {
  if (is_for_counts(options.loss)) return Work::counts;
  if (options.missing == Missing::unknown || visits_zeros(options)) return Work::stored_cells;
  return options.nonnegative || is_penalised(options) ? Work::bounded_least_squares
                                                      : Work::least_squares;
}

}  // namespace modeweave::detail
