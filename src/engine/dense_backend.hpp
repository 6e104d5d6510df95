// What a device implements for the least-squares fits of a dense array. The array must outlive it,
// and it must outlive its engines.
#pragma once

#include "dense/compression.hpp"
#include "engine/engine.hpp"

namespace modeweave::detail {

template <class T>
class DenseBackend {
 public:
  virtual ~DenseBackend() = default;

  [[nodiscard]] virtual ValueScale values() const = 0;
  // It may have to make a copy, which lasts until the next.
  [[nodiscard]] virtual DenseView<T> on_host() = 0;
  [[nodiscard]] virtual Compression compressed(const Shape& sizes, std::uint64_t seed) = 0;
  [[nodiscard]] virtual std::unique_ptr<Engine<T>> cp_engine(std::size_t rank) = 0;
  [[nodiscard]] virtual std::unique_ptr<Engine<double>> tucker_engine() = 0;
};

// It holds no CP model, and serves only ttm_chain or subspaces.
class TuckerEngine : public Engine<double> {
 public:
  using Engine::Engine;

  void set_factor(std::size_t, MatrixView<double>, Moment) final { lacking(); }
  [[nodiscard]] Matrix<double> take_factor(std::size_t, Moment, const double*) final { lacking(); }
  UpdateSummary update(std::size_t, const RowUpdate&, const Bitif*) final { lacking(); }
  [[nodiscard]] double squared_residual(std::span<const double>) final { lacking(); }
};

}  // namespace modeweave::detail
