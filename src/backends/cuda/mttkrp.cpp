#include "backends/cuda/mttkrp.hpp"

#include "backends/cuda/backends.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

// Numbers in all the busy rows' copies, which should stay in the L2 cache.
constexpr std::size_t kBusyNumbers = std::size_t{1} << 19;

BusyRows plan_busy_rows(void* memory, const Level& level, std::size_t stride, std::size_t blocks) {
  const std::size_t rows = std::min<std::size_t>(level.rows(), kBusyNumbers / 16 / stride);
  const std::size_t most =
      std::min(kBusyNumbers / std::max<std::size_t>(1, rows * stride), blocks / 64 + 1);
  return {memory, static_cast<unsigned>(std::bit_floor(std::min<std::size_t>(most, 64))),
          static_cast<Index>(rows)};
}

}  // namespace

template <class T>
DeviceMttkrp<T>::DeviceMttkrp(Session& session, const Bitif& tensor, std::size_t rank, double scale)
    : FactorProducts<T>(session, tensor.levels, rank),
      tensor_(tensor),
      blocks_(session, tensor),
      scale_(scale),
      busy_rows_(session.zeros(kBusyNumbers * sizeof(T))) {}

template <class T>
CardMatrix DeviceMttkrp<T>::scatter(std::size_t mode, const DeviceArray& rows) {
  const std::size_t l = tensor_.level_of(mode);
  const Level& level = tensor_.levels[l];
  const DeviceArray matrix = session_.zeros(level.dimension * rank_ * sizeof(T));
  blocks_.upload_numberings(session_, tensor_);
  session_.launch(ScatterRows{{},
                              kScalar,
                              level.rows() * rank_,
                              stride_,
                              rank_,
                              blocks_.numbering(l),
                              rows.get(),
                              matrix.get(),
                              rank_,
                              1});
  return {matrix.memory, level.dimension, rank_};
}

template <class T>
DeviceArray DeviceMttkrp<T>::mttkrp(std::size_t mode, std::size_t rows, bool ratios) {
  const std::size_t target = tensor_.level_of(mode);
  const Level& level = tensor_.levels[target];
  DeviceArray sums =
      session_.zeros(std::max<std::size_t>(rows, level.rows()) * stride_ * sizeof(T));
  const auto rank = static_cast<unsigned>(rank_);
  MttkrpBlocks kernel{kScalar,
                      blocks_.blocks(),
                      scale_,
                      static_cast<unsigned>(target),
                      rank,
                      static_cast<unsigned>(stride_),
                      std::min(std::bit_ceil(rank), 32U),
                      {},
                      {},
                      sums.get(),
                      plan_busy_rows(busy_rows_.get(), level, stride_, tensor_.blocks()),
                      ratios,
                      ratios ? this->factors() : DeviceFactors{}};
  for (unsigned other = 0; other + 1 < tensor_.order(); ++other) {
    kernel.levels[other] = other < target ? other : other + 1;
    kernel.factors[other] = factors_[kernel.levels[other]].get();
  }
  session_.launch(kernel);
  session_.launch(FoldBusyRows{{}, kScalar, kernel.busy.rows * stride_, kernel.busy, sums.get()});
  return sums;
}

template class DeviceMttkrp<float>;
template class DeviceMttkrp<double>;

}  // namespace cuda

template <class T>
Matrix<T> cuda_mttkrp(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                      std::size_t mode, CudaPlace place) {
  cuda::Session session(place);
  cuda::DeviceMttkrp<T> engine(session, tensor, factors[mode == 0 ? 1 : 0].cols, 1);
  for (std::size_t m = 0; m < tensor.order(); ++m) {
    if (m != mode) engine.factor(m) = engine.upload(m, factors[m]);
  }
  return engine.download(mode, engine.mttkrp(mode, 0, false));
}

template <class T>
CardMatrix cuda_mttkrp_on_card(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                               std::size_t mode, CudaPlace place) {
  cuda::Session session(place);
  cuda::DeviceMttkrp<T> engine(session, tensor, factors[mode == 0 ? 1 : 0].cols, 1);
  for (std::size_t m = 0; m < tensor.order(); ++m) {
    if (m != mode) engine.factor(m) = engine.gather(m, factors[m]);
  }
  CardMatrix result = engine.scatter(mode, engine.mttkrp(mode, 0, false));
  session.finish();
  session.pool().lend(result.cells.get());
  return result;
}

#define MODEWEAVE_INSTANTIATE(T)                                                               \
  template Matrix<T> cuda_mttkrp(const Bitif&, const std::vector<MatrixView<T>>&, std::size_t, \
                                 CudaPlace);                                                   \
  template CardMatrix cuda_mttkrp_on_card(const Bitif&, const std::vector<MatrixView<T>>&,     \
                                          std::size_t, CudaPlace);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
