#include "backends/cpu/fibers/contraction.hpp"
#include "backends/cpu/products.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

template <class T>
Bitif cpu_ttv(const Bitif& tensor, std::span<const std::span<const T>> vectors,
              std::span<const std::size_t> modes, int threads) {
  std::vector<Buffer<double>> weights(modes.size());
  for (std::size_t n = 0; n < modes.size(); ++n)
    weights[n] = weights_by_row(vectors[n], tensor.levels[tensor.level_of(modes[n])]);
  const auto write = [](std::size_t task, FiberWalk& walk, BlockRun& run) {
    walk.run(task,
             [&](const Fibers& fibers) { fibers.append_to(run, fibers.values, kDTypeOf<T>); });
  };
  return Contraction(tensor, modes, threads).encoded(kDTypeOf<T>, Payload::product, weights, write);
}

template Bitif cpu_ttv(const Bitif&, std::span<const std::span<const float>>,
                       std::span<const std::size_t>, int);
template Bitif cpu_ttv(const Bitif&, std::span<const std::span<const double>>,
                       std::span<const std::size_t>, int);

}  // namespace modeweave::detail
