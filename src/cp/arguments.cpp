#include "cp/arguments.hpp"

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
    if (!options.nonnegative && options.loss != Loss::poisson) continue;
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
  check_penalty("reg", options.reg.value_or(0));
  check_penalty("l1", options.l1);
  if (!(options.validation >= 0 && options.validation <= 0.5))
    refuse("validation is ", options.validation, ", but must be 0 to 0.5");
  if (options.resume && options.checkpoint.empty()) refuse("resume needs a checkpoint file");
  if (options.loss != Loss::poisson) return;
  if (options.missing == Missing::unknown)
    refuse("a Poisson model counts absent cells as zeros, so missing cannot be 'unknown'");
  if (options.reg.value_or(0) != 0 || options.l1 != 0)
    refuse("a Poisson model takes no reg or l1 penalty");
}

CpMethod method_for(const CpOptions& options) {
  if (options.loss == Loss::poisson) return CpMethod::poisson;
  if (options.missing == Missing::unknown) return CpMethod::completion;
  const bool penalised = options.reg.value_or(0) != 0 || options.l1 != 0;
  return options.nonnegative || penalised ? CpMethod::hals : CpMethod::als;
}

}  // namespace modeweave::detail
