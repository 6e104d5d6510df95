#include "models/tucker/tucker.hpp"

#include "api/card_products.hpp"
#include "api/checks.hpp"
#include "api/dense_fits.hpp"
#include "api/fit.hpp"
#include "sparse/from_dense.hpp"

namespace modeweave {

using namespace detail;

TuckerModel tucker(const SparseTensor& x, const std::vector<std::size_t>& ranks,
                   const TuckerOptions& options, const Resources& resources) {
  Team alone;
  EngineCounts counts;
  return tucker_of_shard(Bitif::of(x), ranks, options, resources, alone, counts);
}

template <class T>
TuckerModel tucker(const DenseView<T>& x, const std::vector<std::size_t>& ranks,
                   const TuckerOptions& options, const Resources& resources) {
  const int threads = require_support(work_of(options), resources);
  check_shape(x.shape);
  if (work_of(options) == Work::tucker)
    return DenseFits<T>(x, resources, threads).tucker(ranks, options);
  const LeftOut left_out = options.missing == Missing::unknown ? LeftOut::nans : LeftOut::zeros;
  return tucker(Bitif::wrap(from_dense(x, left_out, threads)), ranks, options, resources);
}

template <class T>
TuckerModel detail::tucker_on_card(const DenseView<T>& x, const std::vector<std::size_t>& ranks,
                                   const TuckerOptions& options, const Resources& resources) {
  const int threads = require_support(work_of(options), resources);
  check_shape(x.shape);
  if (resources.device != Device::cuda) refuse("only CUDA reads an array where it lies on a card");
  return DenseFits<T>(x, resources, threads, true).tucker(ranks, options);
}

template TuckerModel detail::tucker_on_card(const DenseView<float>&,
                                            const std::vector<std::size_t>&, const TuckerOptions&,
                                            const Resources&);
template TuckerModel detail::tucker_on_card(const DenseView<double>&,
                                            const std::vector<std::size_t>&, const TuckerOptions&,
                                            const Resources&);
template TuckerModel tucker(const DenseView<float>&, const std::vector<std::size_t>&,
                            const TuckerOptions&, const Resources&);
template TuckerModel tucker(const DenseView<double>&, const std::vector<std::size_t>&,
                            const TuckerOptions&, const Resources&);

std::vector<double> predict(const TuckerView& model, const Coordinates& coords,
                            const Resources& resources) {
  return evaluate(model, coords, require_support(Work::analysis, resources));
}

std::vector<double> to_dense(const TuckerView& model) { return dense_values(model); }

}  // namespace modeweave
