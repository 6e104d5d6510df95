// A dense array on the device, and its products along one mode. cuBLAS reads it as it lies.
#pragma once

#include "backends/cuda/session.hpp"
#include "dense/compression.hpp"
#include "engine/value_scale.hpp"

namespace modeweave::detail::cuda {

// It stands for its cells times `scale`. The last mode is fastest.
struct DeviceCells {
  Scalar scalar;
  Shape shape;
  DeviceArray cells;
  double scale = 1;

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(cells_in(shape)); }
  [[nodiscard]] std::vector<Level> levels() const;

  // Gives the array the scale that brings it near 1. It refuses a cell that is not finite.
  ValueScale measure(Session& session);
  [[nodiscard]] DeviceCells in_float64(const Session& session) const;
  // The matrix is row-major, and the mode takes its number of rows.
  [[nodiscard]] DeviceCells times(const Session& session, std::size_t mode,
                                  const DeviceArray& matrix, std::size_t rows) const;
  // With a row for each index of the mode.
  [[nodiscard]] DeviceArray unfolded(const Session& session, std::size_t mode) const;
  [[nodiscard]] Compression compressed(Session& session, const Shape& sizes,
                                       std::uint64_t seed) const;
};

}  // namespace modeweave::detail::cuda
