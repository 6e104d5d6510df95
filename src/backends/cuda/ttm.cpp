#include "backends/cuda/fibers.hpp"
#include "core/converted.hpp"
#include "core/memory.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

template <class T>
CardFibers fibers_times(Session& session, const Bitif& tensor, MatrixView<T> on_device,
                        std::size_t mode) {
  const std::size_t along = tensor.level_of(mode);
  const std::size_t cols = on_device.rows;
  DeviceTensor blocks(session, tensor);
  const DeviceArray rows = blocks.gather(session, tensor, along, on_device.transposed(), cols);
  std::array<DeviceArray, kMaxOrder> weights;
  weights[along] = session.zeros(tensor.levels[along].rows() * sizeof(double));
  const DeviceFibers fibers = sum_fibers(session, tensor, blocks.blocks(), weights);
  const std::size_t count = session.download<Counter>(fibers.size, 1)[0];
  const DeviceArray sums = session.zeros(count * cols * sizeof(T));
  session.launch(AddFiberRows{tubal::scalar_of<T>(), blocks.blocks(), static_cast<unsigned>(along),
                              fibers.table(), fibers.view(), rows.get(), cols, cols, sums.get()});
  const DeviceArray coords = session.allocate(count * fibers.width * sizeof(std::int64_t));
  FiberCoordinates kernel{{}, count, fibers.view(), {}, {}, coords.get<std::int64_t>()};
  for (std::size_t part = 0; part < fibers.width; ++part) {
    const std::size_t l = part < along ? part : part + 1;
    kernel.numberings[part] = blocks.numbering(l);
    kernel.columns[part] =
        static_cast<unsigned>(tensor.levels[l].mode - (tensor.levels[l].mode > mode ? 1 : 0));
  }
  session.launch(kernel);
  return {{coords.memory, count, fibers.width}, {sums.memory, count, cols}};
}

template <class T>
Matrix<T> on_host(Session& session, const CardMatrix& matrix) {
  require_memory(static_cast<double>(matrix.rows * matrix.cols * sizeof(T)), "the fibers");
  Matrix<T> copy(matrix.rows, matrix.cols);
  session.download(copy.data(), matrix.cells.get(), matrix.rows * matrix.cols * sizeof(T));
  return copy;
}

}  // namespace
}  // namespace cuda

template <class T>
CardFibers cuda_ttm_on_card(const Bitif& tensor, MatrixView<T> matrix, std::size_t mode,
                            CudaPlace place) {
  cuda::Session session(place);
  CardFibers result = cuda::fibers_times(session, tensor, matrix, mode);
  session.finish();
  session.pool().lend(result.coords.cells.get());
  session.pool().lend(result.values.cells.get());
  return result;
}

template <class T>
SemiSparseTensor<T> cuda_ttm(const Bitif& tensor, MatrixView<T> matrix, std::size_t mode,
                             CudaPlace place) {
  cuda::Session session(place);
  const Matrix<T> packed = converted<T>(matrix);
  const cuda::DeviceArray cells =
      session.upload(packed.data(), matrix.rows * matrix.cols * sizeof(T));
  const CardFibers fibers =
      cuda::fibers_times<T>(session, tensor, {cells.get<T>(), matrix.rows, matrix.cols}, mode);
  SemiSparseTensor<T> result{tensor.shape, mode,
                             cuda::on_host<std::int64_t>(session, fibers.coords),
                             cuda::on_host<T>(session, fibers.values)};
  result.shape[mode] = static_cast<Index>(matrix.rows);
  return result;
}

template CardFibers cuda_ttm_on_card(const Bitif&, MatrixView<float>, std::size_t, CudaPlace);
template CardFibers cuda_ttm_on_card(const Bitif&, MatrixView<double>, std::size_t, CudaPlace);
template SemiSparseTensor<float> cuda_ttm(const Bitif&, MatrixView<float>, std::size_t, CudaPlace);
template SemiSparseTensor<double> cuda_ttm(const Bitif&, MatrixView<double>, std::size_t,
                                           CudaPlace);

}  // namespace modeweave::detail
