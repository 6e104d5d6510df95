#include "modeweave/cp.hpp"

#include "api/checks.hpp"
#include "cp/als.hpp"
#include "cp/predict.hpp"
#include "cpu/workspaces.hpp"
#include "cuda/backends.hpp"

namespace modeweave {

using namespace detail;

template <class T>
CpModel<T> cp(const SparseTensor& x, std::size_t rank, const CpOptions& options,
              const Resources& resources) {
  const int threads = device_threads(resources);
  check_cp_arguments(x.shape(), rank, options);
  auto workspace = make_cpu_workspace<T>(Bitif::of(x), rank, threads);
  if (resources.device == Device::cuda) {
    workspace = make_cuda_workspace(Bitif::of(x), rank, std::move(workspace), threads);
  }
  return run_als(*workspace, rank, options, threads);
}

template <class T>
CpModel<T> cp(const DenseView<T>& x, std::size_t rank, const CpOptions& options,
              const Resources& resources) {
  const int threads = cpu_threads(resources, "CP of a dense tensor");
  check_cp_arguments(x.shape, rank, options);
  return run_als(*make_cpu_workspace(x, rank, threads), rank, options, threads);
}

template <class T>
std::vector<T> predict(const CpView<T>& model, const Coordinates& coords,
                       const Resources& resources) {
  const int threads = cpu_threads(resources, "prediction");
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
