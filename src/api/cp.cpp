#include "modeweave/cp.hpp"

#include "api/checks.hpp"
#include "api/fit.hpp"
#include "cp/arguments.hpp"
#include "cp/finish.hpp"
#include "cp/methods.hpp"
#include "cp/predict.hpp"
#include "cpu/workspaces.hpp"
#include "cuda/backends.hpp"
#include "fpga/backends.hpp"
#include "sparse/fingerprint.hpp"
#include "sparse/from_dense.hpp"

namespace modeweave {

using namespace detail;

namespace {

// The kernel's sums are float32, so ALS must judge its rounding errors as float32's, whatever T is.
template <class T>
CpModel<T> cp_on_fpga(const Bitif& tensor, const Fit& fit, Device device) {
  const std::unique_ptr<fpga::Card> card = open_fpga(device);
  std::uint64_t cycles = 0;
  const auto workspace = make_fpga_workspace(
      tensor, *card, make_cpu_workspace<float>(tensor, fit.rank, fit.threads), cycles, fit.threads);
  CpModel<T> model = in_standard_form<T>(fit_als(*workspace, fit), tensor.nnz, fit);
  if (device == Device::fpga_sim) {
    const std::size_t products = fit.free_modes(tensor.shape).size() * model.iterations;
    model.cycles_per_nonzero =
        static_cast<double>(cycles) / static_cast<double>(products * tensor.nnz);
  }
  return model;
}

template <class T>
CpModel<T> cp_on_cuda(const Bitif& tensor, const Fit& fit) {
  const auto workspace = make_cuda_workspace<T>(
      tensor, fit.rank, make_cpu_workspace<T>(tensor, fit.rank, fit.threads), fit.threads);
  return in_standard_form<T>(fit_als(*workspace, fit), tensor.nnz, fit);
}

}  // namespace

template <class T>
CpModel<T> cp(const SparseTensor& x, std::size_t rank, const CpOptions& options,
              const Resources& resources) {
  const int threads = method_for(options) == CpMethod::als
                          ? device_threads(resources)
                          : threads_for("CP with bounds, penalties, counts or unknown cells",
                                        {Device::cpu}, resources);
  check_cp_arguments(x.shape(), rank, options);
  Team alone;
  const Fit fit = fit_of_tensor(Bitif::of(x), rank, options, threads, alone);
  if (is_fpga(resources.device)) return cp_on_fpga<T>(Bitif::of(x), fit, resources.device);
  if (resources.device == Device::cuda) return cp_on_cuda<T>(Bitif::of(x), fit);
  std::uint64_t sent = 0;
  return cp_on_cpu<T>(Bitif::of(x), fit, sent);
}

template <class T>
CpModel<T> cp(const DenseView<T>& x, std::size_t rank, const CpOptions& options,
              const Resources& resources) {
  const int threads = threads_for("CP of a dense tensor", {Device::cpu}, resources);
  check_cp_arguments(x.shape, rank, options);
  const CpMethod method = method_for(options);
  if (method == CpMethod::poisson || method == CpMethod::completion) {
    return cp<T>(Bitif::wrap(from_dense(x, method == CpMethod::completion, threads)), rank, options,
                 resources);
  }
  Team alone;
  const auto workspace = make_cpu_workspace(x, rank, threads);
  const Fit fit{rank, options, threads, alone,
                options.checkpoint.empty() ? 0 : fingerprint(x, threads)};
  return in_standard_form<T>(
      method == CpMethod::als ? fit_als(*workspace, fit) : fit_hals(*workspace, fit),
      std::accumulate(x.shape.begin(), x.shape.end(), std::uint64_t{1}, std::multiplies{}), fit);
}

template <class T>
std::vector<T> predict(const CpView<T>& model, const Coordinates& coords,
                       const Resources& resources) {
  const int threads = threads_for("prediction", {Device::cpu}, resources);
  check_model(model);
  std::vector<T> values(count_of(coords));
  for_each_batch(coords, shape_of(model), threads, [&](std::size_t first, const Batch& cells) {
    evaluate(model, cells, &values[first]);
  });
  return values;
}

#define MODEWEAVE_INSTANTIATE(T)                                                                \
  template CpModel<T> cp(const SparseTensor&, std::size_t, const CpOptions&, const Resources&); \
  template CpModel<T> cp(const DenseView<T>&, std::size_t, const CpOptions&, const Resources&); \
  template std::vector<T> predict(const CpView<T>&, const Coordinates&, const Resources&);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave
