// The CPU's tubal back end. Each group of its methods has a file of its own.
#pragma once

#include "backends/cpu/tubal/workspace.hpp"
#include "core/blas.hpp"

namespace modeweave::detail {

class CpuTubalBackend final : public TubalBackend {
 public:
  explicit CpuTubalBackend(int threads) : workspace_(threads) {}

  Tensor allocate(Scalar scalar, const Extents& shape) override {
    return workspace_.tensor(scalar, shape);
  }
  Tensor deliver(Tensor a, Device /*device*/) override { return a; }
  void finish() override {}

  // cells.cpp
  Tensor copy(const View& a, Scalar scalar, Mirror mirror) override;
  CellTotals sweep(const CellRule& rule, const RecoveryState& state) override;
  void take_step(const ConsensusStep& step) override;

  // transforms.cpp
  Tensor fft(const View& a, bool inverse) override;
  Slices to_slices(const View& a, const Basis& basis) override;
  Tensor to_tubes(const Slices& a, const Basis& basis) override;

  // entries.cpp
  Slices repeat(const SliceLayout& layout, const Matrix<double>& matrix) override;
  Slices diagonal(const SliceLayout& layout, const Matrix<double>& values, std::size_t rows,
                  std::size_t cols) override;
  Slices scale_columns(const Slices& a, const Matrix<double>& weights) override;
  Slices adjoint(const Slices& a) override;
  std::vector<double> norms(const Slices& a, const Slices* less) override;

  // products.cpp
  Slices multiply(Slices a, const Slices& b, Adjoint adjoint) override;

  // factors.cpp
  SliceSvd svd(const Slices& a, Vectors vectors) override;
  SliceQr qr(const Slices& a, bool full) override;
  std::optional<Slices> invert(const Slices& a) override;

 private:
  SerialBlas serial_blas_;
  TubalWorkspace workspace_;
};

}  // namespace modeweave::detail
