// What CP's options ask for.
#pragma once

#include "engine/support.hpp"
#include "rules/losses.hpp"
#include "sparse/from_dense.hpp"

namespace modeweave::detail {

// Refuses bad options before an engine is made for them.
void check_cp_arguments(const Shape& shape, std::size_t rank, const CpOptions& options);

Work work_of(const CpOptions& options);

// The templates take a CpOptions or a DataModel.
template <class Options>
bool is_penalised(const Options& options) {
  return options.reg.value_or(0) != 0 || options.l1 != 0;
}
template <class Options>
bool is_nonnegative(const Options& options) {
  return options.nonnegative || is_for_counts(options.loss);
}
template <class Options>
bool learns_penalty(const Options& options) {
  return options.missing == Missing::unknown && !options.reg && options.l1 == 0;
}
// No sum over the stored cells gives such a loss at the others, so they are stored too.
template <class Options>
bool visits_zeros(const Options& options) {
  return options.missing == Missing::zero && !traits_of(options.loss).is_quadratic &&
         !is_for_counts(options.loss);
}
// Which of a dense array's cells need not be stored.
template <class Options>
LeftOut left_out_by(const Options& options) {
  if (options.missing == Missing::unknown) return LeftOut::nans;
  return visits_zeros(options) ? LeftOut::nothing : LeftOut::zeros;
}

}  // namespace modeweave::detail
