#include "backends/cpu/fibers/ttv_plan.hpp"

#include "backends/cpu/fibers/contraction.hpp"
#include "core/memory.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

PlannedTtv::PlannedTtv(const Bitif& tensor, std::size_t mode, DType dtype, int threads)
    : level_(tensor.levels[tensor.level_of(mode)]), threads_(threads) {
  require_memory(static_cast<double>(tensor.nnz) * 24,
                 concat("a plan for ", tensor.nnz, " nonzeros"));
  const Contraction contraction(tensor, {&mode, 1}, threads);
  parts_.resize(contraction.tasks());
  const auto record = [&](std::size_t task, FiberWalk& walk, BlockRun& run) {
    Part& part = parts_[task];
    std::vector<std::uint8_t> is_seen;
    walk.run(task, [&](const Fibers& fibers) {
      const std::size_t first = part.values.size();
      part.batches.push_back({fibers.count, fibers.nonzeros, first, part.owners.size(), 0});
      part.values.resize(first + fibers.nonzeros);
      part.rows.resize(first + fibers.nonzeros);
      is_seen.assign(fibers.count, 0);
      for (std::size_t i = 0, later = fibers.count; i < fibers.nonzeros; ++i) {
        const Index fiber = fibers.numbers[i];
        const bool is_first = std::exchange(is_seen[fiber], 1) == 0;
        const std::size_t at = first + (is_first ? fiber : later++);
        part.values[at] = fibers.values[i];
        part.rows[at] = fibers.summed_rows[i];
        if (!is_first) part.owners.push_back(fiber);
      }
      fibers.append_to(run, std::vector<double>(fibers.count).data(), dtype);
    });
  };
  pattern_ = contraction.encoded(dtype, Payload::cell, {}, record);
  std::size_t blocks = 0;
  for (Part& part : parts_) {
    for (Terms& terms : part.batches) {
      terms.first_block = std::exchange(blocks, blocks + ceil_div(terms.fibers, kBlockCapacity));
      batches_.emplace_back(&part, &terms);
    }
  }
}

std::shared_ptr<Buffer<std::byte>> PlannedTtv::stream_with_indices() const {
  // A loop that names its result holds one while it computes the next.
  constexpr std::size_t kMostSpares = 2;
  const auto give_back = [home = std::weak_ptr(spares_)](Buffer<std::byte>* stream) {
    const std::unique_ptr<Buffer<std::byte>> owned(stream);
    if (const std::shared_ptr<Spares> spares = home.lock()) {
      const std::scoped_lock lock(spares->lock);
      if (spares->streams.size() < kMostSpares) spares->streams.push_back(std::move(*stream));
    }
  };
  auto stream = std::make_unique<Buffer<std::byte>>();
  if (const std::scoped_lock lock(spares_->lock); !spares_->streams.empty()) {
    stream->swap(spares_->streams.back());
    spares_->streams.pop_back();
  }
  if (stream->empty()) {
    stream->resize(pattern_.stream.size + kBlockOverread);
    parallel_chunks(stream->size(), kHugePage, threads_, [&](auto, auto begin, auto end) {
      std::memcpy(stream->data() + begin, pattern_.stream.data.get() + begin, end - begin);
    });
  }
  return {stream.release(), give_back};
}

template <class T>
Bitif PlannedTtv::apply(std::span<const T> vector) const {
  const Buffer<double> weights = weights_by_row(vector, level_);
  const std::shared_ptr<Buffer<std::byte>> stream = stream_with_indices();
  const auto weigh = fiber_kernels().weigh;
  std::vector<Buffer<double>> scratch(static_cast<std::size_t>(threads_));
  parallel_for(batches_.size(), threads_, [&](std::size_t batch, std::size_t worker) {
    const auto& [part, terms] = batches_[batch];
    const double* const values = part->values.data() + terms->first_term;
    const Index* const rows = part->rows.data() + terms->first_term;
    if (scratch[worker].size() < terms->fibers) scratch[worker] = Buffer<double>(2 * terms->fibers);
    double* const sums = scratch[worker].data();
    weigh(values, rows, weights.data(), terms->fibers, sums);
    const Index* owners = part->owners.data() + terms->first_owner;
    for (std::size_t first = terms->fibers; first < terms->nonzeros; first += kBlockCapacity) {
      // Products are rounded before they are added, as in TTV.
      alignas(64) double products[kBlockCapacity];
      const std::size_t count = std::min(kBlockCapacity, terms->nonzeros - first);
      weigh(values + first, rows + first, weights.data(), count, products);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < count; ++i) sums[owners[i]] += products[i];
      owners += count;
    }
    for (std::size_t first = 0; first < terms->fibers; first += kBlockCapacity) {
      const std::size_t count = std::min(kBlockCapacity, terms->fibers - first);
      const std::uint64_t end = pattern_.offsets[terms->first_block + first / kBlockCapacity + 1];
      write_floats({sums + first, count}, kDTypeOf<T>, stream->data() + end - count * sizeof(T));
    }
  });
  Bitif result = pattern_;
  result.stream.data = {stream, stream->data()};
  return result;
}

template Bitif PlannedTtv::apply(std::span<const float>) const;
template Bitif PlannedTtv::apply(std::span<const double>) const;

}  // namespace modeweave::detail
