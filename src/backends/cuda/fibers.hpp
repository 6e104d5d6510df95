// Finds a tensor's fibers on the device, and sums each with its weights.
#pragma once

#include "backends/cuda/device_tensor.hpp"

namespace modeweave::detail::cuda {

struct DeviceFibers {
  DeviceFibers(const Session& session, std::size_t capacity, std::size_t key_width)
      : keys(session.allocate(capacity * key_width * sizeof(Index))),
        sums(session.allocate(capacity, Scalar::float64)),
        size(session.zeros(sizeof(Counter))),
        width(static_cast<unsigned>(key_width)) {}

  [[nodiscard]] FiberSums view() const {
    return {keys.get<Index>(), sums.get<double>(), size.get<Counter>(), width};
  }
  [[nodiscard]] FiberTable table() const { return {slots.get<Counter>(), slot_bits}; }

  DeviceArray keys, sums, size, slots;
  unsigned width;
  unsigned slot_bits = 0;
};

// `weights` has doubles for each row of the levels that are summed, and nothing for the others.
DeviceFibers sum_fibers(Session& session, const Bitif& tensor, const DeviceBlocks& blocks,
                        const std::array<DeviceArray, kMaxOrder>& weights);

}  // namespace modeweave::detail::cuda
