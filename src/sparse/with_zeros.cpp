#include "sparse/with_zeros.hpp"

namespace modeweave::detail {

WithZeros::WithZeros(const Bitif& tensor, std::uint64_t begin, std::uint64_t end)
    : stored_(tensor), begin_(begin) {
  shape = tensor.shape;
  dtype = tensor.dtype;
  size = tensor.nnz + end - begin;
}

void WithZeros::read(std::uint64_t first, Batch& batch) const {
  const std::size_t count = batch.count;
  batch.count = std::min<std::uint64_t>(count, stored_.size - std::min(first, stored_.size));
  if (batch.count != 0) stored_.read(first, batch);
  for (; batch.count < count; ++batch.count) {
    std::uint64_t cell = begin_ + first + batch.count - stored_.size;
    for (std::size_t mode = shape.size(); mode-- > 0; cell /= shape[mode])
      batch.index[mode][batch.count] = static_cast<Index>(cell % shape[mode]);
    batch.value[batch.count] = 0;
  }
}

}  // namespace modeweave::detail
