#include "backends/cuda/mttkrp.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

template <class T>
struct ModelAtCells {
  ModelAtCells(const Bitif& tensor, const std::vector<MatrixView<T>>& factors, CudaPlace place)
      : session(place),
        model(session, tensor, factors[0].cols, 1),
        cells_before(session.upload(tensor.entry_offsets().data(),
                                    tensor.blocks() * sizeof(std::uint64_t))) {
    for (std::size_t mode = 0; mode < tensor.order(); ++mode)
      model.factor(mode) = model.gather(mode, factors[mode]);
  }

  Session session;
  DeviceMttkrp<T> model;
  DeviceArray cells_before;
};

}  // namespace
}  // namespace cuda

template <class T>
CardMatrix cuda_cell_values(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                            CudaPlace place) {
  auto [session, model, cells_before] = cuda::ModelAtCells<T>(tensor, factors, place);
  const cuda::DeviceArray values = session.allocate(tensor.nnz * sizeof(T));
  session.launch(cuda::CellValues{tubal::scalar_of<T>(), model.blocks(),
                                  cells_before.template get<std::uint64_t>(), model.factors(),
                                  values.get()});
  session.finish();
  session.pool().lend(values.get());
  return {values.memory, tensor.nnz, 1};
}

template <class T>
std::vector<CardMatrix> cuda_factor_gradients(const Bitif& tensor,
                                              const std::vector<MatrixView<T>>& factors,
                                              const T* slopes, CudaPlace place) {
  auto [session, model, cells_before] = cuda::ModelAtCells<T>(tensor, factors, place);
  cuda::AddGradients kernel{
      tubal::scalar_of<T>(), model.blocks(), cells_before.template get<std::uint64_t>(),
      model.factors(),       slopes,         {}};
  std::vector<cuda::DeviceArray> sums;
  for (std::size_t l = 0; l < tensor.order(); ++l)
    kernel.gradients[l] =
        sums.emplace_back(session.zeros(tensor.levels[l].rows() * model.stride() * sizeof(T)))
            .get();
  session.launch(kernel);
  std::vector<CardMatrix> gradients(tensor.order());
  for (std::size_t mode = 0; mode < tensor.order(); ++mode)
    gradients[mode] = model.scatter(mode, sums[tensor.level_of(mode)]);
  session.finish();
  for (const CardMatrix& gradient : gradients) session.pool().lend(gradient.cells.get());
  return gradients;
}

#define MODEWEAVE_INSTANTIATE(T)                                                        \
  template CardMatrix cuda_cell_values(const Bitif&, const std::vector<MatrixView<T>>&, \
                                       CudaPlace);                                      \
  template std::vector<CardMatrix> cuda_factor_gradients(                               \
      const Bitif&, const std::vector<MatrixView<T>>&, const T*, CudaPlace);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
