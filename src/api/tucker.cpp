#include "models/tucker/tucker.hpp"

#include "api/checks.hpp"
#include "api/fit.hpp"

namespace modeweave {

using namespace detail;

TuckerModel tucker(const SparseTensor& x, const std::vector<std::size_t>& ranks,
                   const TuckerOptions& options, const Resources& resources) {
  Team alone;
  EngineCounts counts;
  return tucker_of_shard(Bitif::of(x), ranks, options, resources, alone, counts);
}

std::vector<double> predict(const TuckerView& model, const Coordinates& coords,
                            const Resources& resources) {
  return evaluate(model, coords, require_support(Work::analysis, resources));
}

std::vector<double> to_dense(const TuckerView& model) { return dense_values(model); }

}  // namespace modeweave
