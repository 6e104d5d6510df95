#include "backends/cuda/fibers.hpp"

namespace modeweave::detail::cuda {

DeviceFibers sum_fibers(Session& session, const Bitif& tensor, const DeviceBlocks& blocks,
                        const std::array<DeviceArray, kMaxOrder>& weights) {
  const auto summed =
      std::ranges::count_if(weights, [](const DeviceArray& own) { return own.memory != nullptr; });
  const DeviceFibers runs(session, tensor.nnz, tensor.order() - static_cast<std::size_t>(summed));
  SumRuns kernel{blocks, {}, runs.view()};
  for (std::size_t l = 0; l < kMaxOrder; ++l) kernel.weights[l] = weights[l].get<double>();
  session.launch(kernel);
  const std::size_t count = session.download<Counter>(runs.size, 1)[0];
  DeviceFibers fibers(session, count, runs.width);
  fibers.slot_bits = bits_for(count + count / 2 + 2);
  fibers.slots = session.zeros(sizeof(Counter) << fibers.slot_bits);
  session.launch(MergeRuns{{}, count, runs.view(), fibers.table()});
  session.launch(PackFibers{{},
                            std::size_t{1} << fibers.slot_bits,
                            fibers.slots.get<Counter>(),
                            runs.view(),
                            fibers.view()});
  return fibers;
}

}  // namespace modeweave::detail::cuda
