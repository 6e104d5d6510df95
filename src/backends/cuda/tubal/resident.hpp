// The tubal back end for work that fits the card. Its slices are row-major and packed, and all have
// one type: where some are complex, the real ones have imaginary parts of exactly zero.
#pragma once

#include <map>

#include "backends/cuda/session.hpp"
#include "engine/tubal_backend.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail::cuda {

class ResidentBackend final : public TubalBackend {
 public:
  ResidentBackend(tubal::Scheme scheme, CudaPlace place) : session_(place), scheme_(scheme) {}

  [[nodiscard]] Session& session() { return session_; }

  // cells.cpp
  Tensor allocate(Scalar scalar, const Extents& shape) override;
  Tensor copy(const View& a, Scalar scalar, Mirror mirror) override;
  CellTotals sweep(const CellRule& rule, const RecoveryState& state) override;
  void take_step(const ConsensusStep& step) override;
  Tensor deliver(Tensor a, Device device) override;
  void finish() override { session_.finish(); }

  // transforms.cpp
  Tensor fft(const View& a, bool inverse) override;
  Slices to_slices(const View& a, const Basis& basis) override;
  Tensor to_tubes(const Slices& a, const Basis& basis) override;

  // slices.cpp
  Slices repeat(const SliceLayout& layout, const Matrix<double>& matrix) override;
  Slices diagonal(const SliceLayout& layout, const Matrix<double>& values, std::size_t rows,
                  std::size_t cols) override;
  Slices scale_columns(const Slices& a, const Matrix<double>& weights) override;
  Slices adjoint(const Slices& a) override;
  std::vector<double> norms(const Slices& a, const Slices* less) override;
  Slices multiply(Slices a, const Slices& b, Adjoint adjoint) override;

  // factors.cpp
  SliceSvd svd(const Slices& a, Vectors vectors) override;
  SliceQr qr(const Slices& a, bool full) override;
  std::optional<Slices> invert(const Slices& a) override;

 private:
  // A view of cells on the device, and what keeps them there.
  struct Held {
    View view;
    std::shared_ptr<void> owner;
  };

  Held on_device(const View& a);
  // With contiguous tubes of type `scalar`, aligned for cuFFT.
  Held packed(const View& a, Scalar scalar);
  Slices new_slices(const SliceLayout& layout, std::size_t rows, std::size_t cols);
  // `suits_streams` is the choice when the caller left it open.
  [[nodiscard]] bool is_streamed(bool suits_streams) const {
    return scheme_ == tubal::Scheme::automatic ? suits_streams : scheme_ == tubal::Scheme::streamed;
  }

  Session session_;
  tubal::Scheme scheme_;
  // When each tensor from to_tubes is whole, so that its download need not wait for later work.
  std::map<std::weak_ptr<void>, Event, std::owner_less<>> ready_;
};

// A tensor in the host's memory.
Tensor host_tensor(Scalar scalar, const Extents& shape);

inline Strided row_major(const Slices& a) {
  const auto cols = static_cast<std::ptrdiff_t>(a.cols);
  return {a.data.get(), static_cast<std::ptrdiff_t>(a.rows) * cols, cols, 1};
}

inline Strided transposed(Strided matrices) {
  std::swap(matrices.row, matrices.col);
  return matrices;
}

}  // namespace modeweave::detail::cuda
