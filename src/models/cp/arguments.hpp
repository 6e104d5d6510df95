// What CP's options ask for.
#pragma once

#include <algorithm>

#include "engine/support.hpp"
#include "models/cp/odds_sampler.hpp"
#include "modeweave/cp.hpp"
#include "objective/losses.hpp"
#include "sparse/from_dense.hpp"

namespace modeweave::detail {

// Refuses bad options before an engine is made for them.
void check_cp_arguments(const Shape& shape, std::size_t rank, const CpOptions& options);

Work work_of(const CpOptions& options);

// It differs for constraints that differ, and is zero for none.
std::uint64_t fingerprint_of_constraints(const CpOptions& options);

// The templates take a CpOptions or a DataModel.
template <class Options>
bool is_penalised(const Options& options) {
  return options.reg.value_or(0) != 0 || options.l1 != 0;
}
template <class Options>
bool is_nonnegative(const Options& options) {
  return options.nonnegative || is_likelihood(options.loss);
}
// Whether the squared error over all cells is all that is minimised, perhaps under a bound.
inline bool is_plain_least_squares(const CpOptions& options) {
  return needs_only_mttkrp(work_of(options)) && !is_penalised(options) &&
         options.constraints.empty();
}
// Null if the mode has none.
template <class Options>
const Constraint* constraint_on(const Options& options, std::size_t mode) {
  const auto found = std::ranges::find(options.constraints, mode, &Constraint::mode);
  return found != options.constraints.end() ? &*found : nullptr;
}
template <class Options>
bool is_nonnegative(const Options& options, std::size_t mode) {
  const Constraint* const own = constraint_on(options, mode);
  return is_nonnegative(options) || (own != nullptr && (own->nonnegative || own->simplex));
}
// Whether minus a column that obeys it does too.
inline bool allows_both_signs(const Constraint& constraint) {
  return !constraint.nonnegative && !constraint.simplex && !constraint.unimodal;
}
// Whether it needs a whole column, so that no rule for a row can keep it.
inline bool shapes_columns(const Constraint& constraint) {
  return constraint.unimodal || constraint.smooth || constraint.l1 || constraint.orthogonal;
}
template <class Options>
bool learns_penalty(const Options& options) {
  return options.missing == Missing::unknown && !options.reg && options.l1 == 0;
}
// Unless that would cost as much as visiting them.
template <class Options>
bool samples_zeros(const Options& options) {
  return options.missing == Missing::zero && options.loss == Loss::bernoulli;
}
// No sum over the stored cells gives such a loss at the others, so they are stored too.
template <class Options>
bool visits_zeros(const Options& options) {
  return options.missing == Missing::zero && !traits_of(options.loss).is_quadratic &&
         !is_for_counts(options.loss) && !samples_zeros(options);
}
// Whether a tensor with this many stored cells needs its zeros stored too.
template <class Options>
bool lacks_zeros(const Options& options, double stored, const Shape& shape) {
  return stored < cells_in(shape) &&
         (visits_zeros(options) ||
          (samples_zeros(options) && OddsSampler::is_needless(stored, cells_in(shape))));
}
// Which of a dense array's cells need not be stored.
template <class Options>
LeftOut left_out_by(const Options& options) {
  if (options.missing == Missing::unknown) return LeftOut::nans;
  return visits_zeros(options) ? LeftOut::nothing : LeftOut::zeros;
}

}  // namespace modeweave::detail
