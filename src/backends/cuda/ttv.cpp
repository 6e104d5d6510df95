#include "backends/cuda/backends.hpp"
#include "backends/cuda/device_tensor.hpp"
#include "sparse/build.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace cuda {
namespace {

struct DeviceFibers {
  DeviceArray keys, sums, size;
  unsigned width;

  DeviceFibers(const Session& session, std::size_t capacity, std::size_t key_width)
      : keys(session.allocate(capacity * key_width * sizeof(Index))),
        sums(session.allocate(capacity, Scalar::float64)),
        size(session.zeros(sizeof(Counter))),
        width(static_cast<unsigned>(key_width)) {}

  [[nodiscard]] FiberSums view() const {
    return {keys.get<Index>(), sums.get<double>(), size.get<Counter>(), width};
  }
};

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

DeviceFibers sum_fibers(Session& session, const Bitif& tensor, std::span<const std::size_t> modes,
                        const std::vector<Buffer<double>>& weights) {
  const DeviceTensor blocks(session, tensor);
  const DeviceFibers runs(session, tensor.nnz, tensor.order() - modes.size());
  SumRuns kernel{blocks.blocks(), {}, runs.view()};
  std::vector<DeviceArray> vectors;
  for (std::size_t n = 0; n < modes.size(); ++n) {
    vectors.push_back(session.upload(weights[n].data(), weights[n].size() * sizeof(double)));
    kernel.weights[tensor.level_of(modes[n])] = vectors.back().get<double>();
  }
  session.launch(kernel);
  const std::size_t count = session.download<Counter>(runs.size, 1)[0];
  const unsigned bits = bits_for(count + count / 2 + 2);
  const DeviceArray table = session.zeros(sizeof(Counter) << bits);
  session.launch(MergeRuns{{}, count, runs.view(), table.get<Counter>(), bits});
  DeviceFibers fibers(session, count, runs.width);
  session.launch(
      PackFibers{{}, std::size_t{1} << bits, table.get<Counter>(), runs.view(), fibers.view()});
  return fibers;
}

}  // namespace
}  // namespace cuda

template <class T>
Bitif cuda_ttv(const Bitif& tensor, std::span<const std::span<const T>> vectors,
               std::span<const std::size_t> modes, int threads) {
  cuda::Session session(threads);
  cuda::FiberSource source(
      session, cuda::sum_fibers(session, tensor, modes, weights_by_row(tensor, vectors, modes)),
      tensor.without(modes, kDTypeOf<T>));
  return build(source, {.threads = threads});
}

template Bitif cuda_ttv(const Bitif&, std::span<const std::span<const float>>,
                        std::span<const std::size_t>, int);
template Bitif cuda_ttv(const Bitif&, std::span<const std::span<const double>>,
                        std::span<const std::size_t>, int);

}  // namespace modeweave::detail
