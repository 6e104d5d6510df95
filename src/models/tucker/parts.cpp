#include "models/tucker/parts.hpp"

#include "core/random.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {

void TuckerParts::serialize(const Archive& archive) {
  archive("core", core.cells);
  archive.each("factor", factors);
}

void TuckerParts::set_constant(double level, const TuckerFit& fit) {
  std::ranges::fill(core.cells, fit.options.nonnegative ? std::max(level, 0.0) : level);
  for (const std::size_t mode : fit.free_modes) {
    const std::size_t last = fit.ranks[mode] - 1;
    Matrix<double> only_last(last + 1, last + 1, 0);
    only_last(last, last) = 1;
    core.multiply_axis(mode, only_last.view());
    for (std::size_t i = 0; i < factors[mode].rows(); ++i) factors[mode](i, last) = 1;
  }
}

void TuckerParts::drop_negative_parts(const TuckerFit& fit) {
  bool has_changed = std::ranges::min(core.cells) < 0;
  for (const std::size_t mode : fit.free_modes) {
    const std::span numbers = numbers_of(factors[mode]);
    if (std::ranges::min(numbers) >= 0) continue;
    has_changed = true;
    const double little =
        0.1 * std::sqrt(inner(numbers, numbers) / static_cast<double>(numbers.size()));
    for (std::uint64_t seed = mix(mix(fit.options.seed) + mode); double& number : numbers)
      number = std::max(number, 0.0) + little * uniform(seed++);
  }
  if (has_changed) std::ranges::fill(core.cells, 0.0);
}

std::vector<Matrix<double>> leading_subspaces(const TuckerEngines& engines, const TuckerFit& fit,
                                              const Bitif& cells, double mean) {
  TuckerFit first = fit;
  first.options = {.seed = fit.options.seed,
                   .max_iters = 3,
                   .tol = 0,
                   .check_interrupt = fit.options.check_interrupt};
  if (mean == 0) return fit_by_hooi(*engines(cells), first).factors;
  const Bitif centred = select(cells, fit.threads, [&](Batch& entries, bool* keep) {
    for (std::size_t i = 0; i < entries.count; ++i) entries.value[i] -= mean;
    std::fill_n(keep, entries.count, true);
  });
  return fit_by_hooi(*engines(centred), first).factors;
}

}  // namespace modeweave::detail
