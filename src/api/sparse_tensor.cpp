#include "modeweave/sparse_tensor.hpp"

#include "api/checks.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/threads.hpp"
#include "sparse/build.hpp"

namespace modeweave {

SparseTensor::SparseTensor(const Coordinates& coords, const Values& values, const Shape& shape,
                           const BuildOptions& options) {
  detail::ArraySource source(coords, values, shape, detail::resolve_threads(options.threads));
  storage_ = std::make_shared<const detail::Bitif>(detail::build(source, options));
}

SparseTensor::SparseTensor(std::shared_ptr<const detail::Bitif> storage)
    : storage_(std::move(storage)) {}

const Shape& SparseTensor::shape() const { return storage_->shape; }
std::uint64_t SparseTensor::nnz() const { return storage_->nnz; }
std::uint64_t SparseTensor::nbytes() const { return storage_->nbytes(); }
DType SparseTensor::dtype() const { return storage_->dtype; }
Traversal SparseTensor::traversal() const { return storage_->traversal; }

SparseTensor SparseTensor::to(const Resources& resources) const {
  using namespace detail;
  if (is_fpga(resources.device)) refuse("a tensor can be kept on the CPU or on 'cuda'");
  const CudaPlace place = cuda_place(resources, require_support(Work::mttkrp, resources));
  Bitif moved = *storage_;
  moved.resident = resources.device == Device::cuda ? cuda_upload(moved, place) : nullptr;
  moved.card = place.card;
  return Bitif::wrap(std::move(moved));
}

std::optional<int> SparseTensor::card() const {
  return storage_->resident ? std::optional(storage_->card) : std::nullopt;
}

template <class T>
Coo<T> SparseTensor::to_coo(int threads) const {
  threads = detail::resolve_threads(threads);
  detail::require_memory(static_cast<double>(nnz() * (order() * sizeof(std::int64_t) + sizeof(T))),
                         detail::concat("the coordinates of ", nnz(), " nonzeros"));
  Coo<T> coo{{nnz(), order()}, std::vector<T>(nnz())};
  const std::vector<std::uint64_t> starts = storage_->entry_offsets();
  detail::parallel_chunks(storage_->blocks(), 32, threads, [&](auto, auto begin, auto end) {
    detail::Batch batch;
    for (std::size_t block = begin; block < end; ++block) {
      storage_->read_entries(block, batch);
      for (std::size_t mode = 0; mode < coo.coords.cols(); ++mode) {
        for (std::size_t i = 0; i < batch.count; ++i)
          coo.coords(starts[block] + i, mode) = batch.index[mode][i];
      }
      std::copy_n(batch.value, batch.count, &coo.values[starts[block]]);
    }
  });
  return coo;
}

template Coo<float> SparseTensor::to_coo(int) const;
template Coo<double> SparseTensor::to_coo(int) const;

}  // namespace modeweave
