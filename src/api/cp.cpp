#include "modeweave/cp.hpp"

#include "api/card_products.hpp"
#include "api/checks.hpp"
#include "api/dense_fits.hpp"
#include "api/fit.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/predict.hpp"
#include "sparse/from_dense.hpp"

namespace modeweave {

using namespace detail;

template <class T>
CpModel<T> cp(const SparseTensor& x, std::size_t rank, const CpOptions& options,
              const Resources& resources) {
  Team alone;
  EngineCounts counts;
  return cp_of_shard<T>(Bitif::of(x), rank, options, resources, alone, counts);
}

template <class T>
CpModel<T> cp(const DenseView<T>& x, std::size_t rank, const CpOptions& options,
              const Resources& resources) {
  const int threads = require_support(work_of(options), resources);
  check_cp_arguments(x.shape, rank, options);
  const bool is_least_squares = needs_only_mttkrp(work_of(options));
  if (!is_least_squares || is_fpga(resources.device)) {
    // Least squares measures its noise over the stored cells, which an array's zeros are.
    LeftOut left_out = is_least_squares ? LeftOut::nothing : left_out_by(options);
    if (samples_zeros(options)) {
      const double cells = cells_in(x.shape);
      const auto zeros = std::count(x.data, x.data + static_cast<std::size_t>(cells), T{0});
      if (lacks_zeros(options, cells - static_cast<double>(zeros), x.shape))
        left_out = LeftOut::nothing;
    }
    CpOptions chosen = options;
    chosen.goal = options.goal.value_or(Goal::components);
    return cp<T>(Bitif::wrap(from_dense(x, left_out, threads)), rank, chosen, resources);
  }
  return DenseFits<T>(x, resources, threads).cp(rank, options);
}

template <class T>
CpModel<T> detail::cp_on_card(const DenseView<T>& x, std::size_t rank, const CpOptions& options,
                              const Resources& resources) {
  const int threads = require_support(work_of(options), resources);
  check_cp_arguments(x.shape, rank, options);
  if (!needs_only_mttkrp(work_of(options)) || resources.device != Device::cuda)
    refuse("only least squares on CUDA reads an array where it lies on a card");
  return DenseFits<T>(x, resources, threads, true).cp(rank, options);
}

template <class T>
std::vector<T> predict(const CpView<T>& model, const Coordinates& coords,
                       const Resources& resources) {
  const int threads = require_support(Work::analysis, resources);
  check_model(model);
  std::vector<T> values(count_of(coords));
  for_each_batch(coords, shape_of(model), threads, [&](std::size_t first, const Batch& cells) {
    evaluate_expected(model, cells, &values[first]);
  });
  return values;
}

template <class T>
std::vector<T> to_dense(const CpView<T>& model, const Resources& resources) {
  const int threads = require_support(Work::analysis, resources);
  check_model(model);
  return dense_values(model, threads);
}

#define MODEWEAVE_INSTANTIATE(T)                                                                \
  template CpModel<T> cp(const SparseTensor&, std::size_t, const CpOptions&, const Resources&); \
  template CpModel<T> cp(const DenseView<T>&, std::size_t, const CpOptions&, const Resources&); \
  template CpModel<T> detail::cp_on_card(const DenseView<T>&, std::size_t, const CpOptions&,    \
                                         const Resources&);                                     \
  template std::vector<T> to_dense(const CpView<T>&, const Resources&);                         \
  template std::vector<T> predict(const CpView<T>&, const Coordinates&, const Resources&);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave
