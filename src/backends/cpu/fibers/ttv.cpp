#include "backends/cpu/fibers/contraction.hpp"
#include "backends/cpu/products.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

template <class T>
Bitif cpu_ttv(const Bitif& tensor, std::span<const std::span<const T>> vectors,
              std::span<const std::size_t> modes, int threads) {
  const std::vector<Buffer<double>> weights = weights_by_row(tensor, vectors, modes);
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
