#include "modeweave/cp.hpp"

#include "api/checks.hpp"
#include "cp/als.hpp"
#include "cp/predict.hpp"
#include "cpu/workspaces.hpp"
#include "cuda/backends.hpp"
#include "fpga/backends.hpp"

namespace modeweave {

using namespace detail;

namespace {

// The kernel's sums are float32, so ALS must judge its rounding errors as float32's, whatever T is.
template <class T>
CpModel<T> cp_on_fpga(const Bitif& tensor, std::size_t rank, const CpOptions& options,
                      Device device, int threads) {
  const std::unique_ptr<fpga::Card> card = open_fpga(device);
  std::uint64_t cycles = 0;
  const auto workspace = make_fpga_workspace(
      tensor, *card, make_cpu_workspace<float>(tensor, rank, threads), cycles, threads);
  CpModel<T> model = run_als<float, T>(*workspace, rank, options, threads);
  if (device == Device::fpga_sim) {
    model.cycles_per_nonzero =
        static_cast<double>(cycles) / static_cast<double>(3 * model.iterations * tensor.nnz);
  }
  return model;
}

}  // namespace

template <class T>
CpModel<T> cp(const SparseTensor& x, std::size_t rank, const CpOptions& options,
              const Resources& resources) {
  const int threads = device_threads(resources);
  check_cp_arguments(x.shape(), rank, options);
  if (is_fpga(resources.device)) {
    return cp_on_fpga<T>(Bitif::of(x), rank, options, resources.device, threads);
  }
  auto workspace = make_cpu_workspace<T>(Bitif::of(x), rank, threads);
  if (resources.device == Device::cuda) {
    workspace = make_cuda_workspace(Bitif::of(x), rank, std::move(workspace), threads);
  }
  return run_als(*workspace, rank, options, threads);
}

template <class T>
CpModel<T> cp(const DenseView<T>& x, std::size_t rank, const CpOptions& options,
              const Resources& resources) {
  const int threads = threads_for("CP of a dense tensor", {Device::cpu}, resources);
  check_cp_arguments(x.shape, rank, options);
  return run_als(*make_cpu_workspace(x, rank, threads), rank, options, threads);
}

template <class T>
std::vector<T> predict(const CpView<T>& model, const Coordinates& coords,
                       const Resources& resources) {
  const int threads = threads_for("prediction", {Device::cpu}, resources);
  check_model(model);
  return std::visit([&](auto view) { return evaluate(model, view, threads); }, coords);
}

#define MODEWEAVE_INSTANTIATE(T)                                                                \
  template CpModel<T> cp(const SparseTensor&, std::size_t, const CpOptions&, const Resources&); \
  template CpModel<T> cp(const DenseView<T>&, std::size_t, const CpOptions&, const Resources&); \
  template std::vector<T> predict(const CpView<T>&, const Coordinates&, const Resources&);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)

}  // namespace modeweave
