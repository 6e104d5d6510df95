#include "tucker/tucker.hpp"

#include "api/checks.hpp"
#include "cpu/workspaces.hpp"

namespace modeweave {

using namespace detail;

TuckerModel tucker(const SparseTensor& x, const std::vector<std::size_t>& ranks,
                   const TuckerOptions& options, const Resources& resources) {
  const int threads = threads_for("Tucker", {Device::cpu}, resources);
  return fit_tucker(*make_cpu_slices(threads), Bitif::of(x), ranks, options, threads);
}

std::vector<double> predict(const TuckerView& model, const Coordinates& coords,
                            const Resources& resources) {
  return evaluate(model, coords, threads_for("prediction", {Device::cpu}, resources));
}

}  // namespace modeweave
