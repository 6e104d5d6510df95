#include "backends/cpu/fibers/contraction.hpp"

#include <optional>

namespace modeweave::detail {
namespace {

FiberSource summing(const Bitif& tensor, std::span<const std::size_t> modes) {
  FiberSource source{tensor.order(), Payload::none, {}, {}};
  for (const std::size_t mode : modes) source.is_summed[tensor.level_of(mode)] = true;
  return source;
}

}  // namespace

Contraction::Contraction(const Bitif& tensor, std::span<const std::size_t> modes, int threads)
    : tensor_(tensor),
      modes_(modes),
      threads_(threads),
      source_(summing(tensor, modes)),
      plan_(tensor, source_, threads) {}

void Contraction::for_each_task(Payload payload, std::span<const Buffer<double>> weights,
                                const std::function<void(std::size_t, FiberWalk&)>& body) const {
  FiberSource source = source_;
  source.payload = payload;
  for (std::size_t n = 0; n < weights.size(); ++n)
    source.weights[tensor_.level_of(modes_[n])] = weights[n].data();
  std::vector<std::optional<FiberWalk>> walks(static_cast<std::size_t>(threads_));
  parallel_for(tasks(), threads_, [&](std::size_t task, std::size_t worker) {
    std::optional<FiberWalk>& walk = walks[worker];
    body(task, walk ? *walk : walk.emplace(tensor_, plan_, source));
  });
}

Bitif Contraction::encoded(
    DType dtype, Payload payload, std::span<const Buffer<double>> weights,
    const std::function<void(std::size_t, FiberWalk&, BlockRun&)>& write) const {
  Bitif result = tensor_.without(modes_, dtype);
  const double cells = cells_in(result.shape);
  const auto most = static_cast<std::size_t>(std::min(cells, static_cast<double>(tensor_.nnz)));
  BlockStream stream(tasks(), result.order(), most, plan_.batches);
  for_each_task(payload, weights, [&](std::size_t task, FiberWalk& walk) {
    stream.write(task, [&](BlockRun& run) { write(task, walk, run); });
  });
  stream.finish(result, threads_);
  return result;
}

}  // namespace modeweave::detail
