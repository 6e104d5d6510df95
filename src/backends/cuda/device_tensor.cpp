#include "backends/cuda/device_tensor.hpp"

namespace modeweave::detail {
namespace cuda {

DeviceTensor::DeviceTensor(Session& session, const Bitif& tensor)
    : pool_(&session.pool()), source_(tensor.stream) {
  // A tensor that was made from a copy of another has other blocks.
  const auto* const resident = static_cast<const DeviceTensor*>(tensor.resident.get());
  if (resident != nullptr && resident->pool_ == pool_ && resident->source_.data == source_.data) {
    *this = *resident;
    return;
  }
  stream_ =
      session.upload(source_.data.get(), tensor.blocks() == 0 ? 0 : source_.size + kBlockOverread);
  offsets_ = session.upload(tensor.offsets.data(), tensor.offsets.size() * sizeof(std::uint64_t));
  blocks_ = {stream_.get<std::uint32_t>(), offsets_.get<std::uint64_t>(), tensor.blocks(),
             static_cast<unsigned>(tensor.order())};
}

void DeviceTensor::upload_numberings(Session& session, const Bitif& tensor) {
  for (std::size_t l = 0; l < tensor.order(); ++l) {
    if (indices_[l].memory || tensor.levels[l].numbering.size == 0) continue;
    const Buffer<Index> indices = tensor.levels[l].indices();
    indices_[l] = session.upload(indices.data(), indices.size() * sizeof(Index));
  }
}

}  // namespace cuda

std::shared_ptr<const void> cuda_upload(const Bitif& tensor, CudaPlace place) {
  cuda::Session session(place);
  const auto resident = std::make_shared<cuda::DeviceTensor>(session, tensor);
  resident->upload_numberings(session, tensor);
  session.finish();
  return resident;
}

}  // namespace modeweave::detail
