#include "backends/cuda/fibers.hpp"
#include "sparse/build.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

// The device's fibers, for the host to sort and encode.
class FiberSource final : public EntrySource {
 public:
  FiberSource(Session& session, const DeviceFibers& fibers, const Bitif& kept)
      : levels_(kept.levels) {
    shape = kept.shape;
    dtype = kept.dtype;
    size = session.download<Counter>(fibers.size, 1)[0];
    keys_.resize(size * levels_.size());
    sums_.resize(size);
    session.download(keys_.data(), fibers.keys.get(), keys_.size() * sizeof(Index));
    session.download(sums_.data(), fibers.sums.get(), sums_.size() * sizeof(double));
  }

  void read(std::uint64_t first, Batch& batch) const override {
    for (std::size_t part = 0; part < levels_.size(); ++part) {
      const Level& level = levels_[part];
      Index* const out = batch.index[level.mode];
      for (std::size_t i = 0; i < batch.count; ++i)
        out[i] = level.index_of(keys_[(first + i) * levels_.size() + part]);
    }
    std::copy_n(&sums_[first], batch.count, batch.value);
    check_values(first, batch);
  }

 private:
  std::vector<Level> levels_;
  Buffer<Index> keys_;
  Buffer<double> sums_;
};

}  // namespace
}  // namespace cuda

template <class T>
Bitif cuda_ttv(const Bitif& tensor, std::span<const std::span<const T>> vectors,
               std::span<const std::size_t> modes, bool are_on_card, CudaPlace place) {
  cuda::Session session(place);
  cuda::DeviceTensor blocks(session, tensor);
  std::array<cuda::DeviceArray, kMaxOrder> weights;
  for (std::size_t n = 0; n < modes.size(); ++n) {
    const std::size_t l = tensor.level_of(modes[n]);
    if (are_on_card) {
      weights[l] =
          blocks.gather<T>(session, tensor, l, {vectors[n].data(), vectors[n].size(), 1}, 1, true);
    } else {
      const Buffer<double> own = weights_by_row(vectors[n], tensor.levels[l]);
      weights[l] = session.upload(own.data(), own.size() * sizeof(double));
    }
  }
  cuda::FiberSource source(session, cuda::sum_fibers(session, tensor, blocks.blocks(), weights),
                           tensor.without(modes, kDTypeOf<T>));
  return build(source, {.threads = place.threads});
}

template Bitif cuda_ttv(const Bitif&, std::span<const std::span<const float>>,
                        std::span<const std::size_t>, bool, CudaPlace);
template Bitif cuda_ttv(const Bitif&, std::span<const std::span<const double>>,
                        std::span<const std::size_t>, bool, CudaPlace);

}  // namespace modeweave::detail
