// What the tubal algorithms need from a back end. Its unit of work is a batch of slices. Results
// stay in the back end's memory, and may not be ready, until they are delivered.
#pragma once

#include <optional>

#include "core/lapack.hpp"
#include "engine/consensus_step.hpp"
#include "engine/recovery_rule.hpp"
#include "engine/tubal_basis.hpp"

namespace modeweave::detail {

using tubal::Extents;
using tubal::Tensor;
using tubal::View;

inline constexpr const char* kNotFinite =
    "the tensor holds NaN or infinity, or values so large that their transform overflows";

// What a copy does to each tube. Reversal leaves the first cell in place.
enum class Mirror { none, conjugate, conjugate_and_reverse };

// Which side of a product is conjugate-transposed.
enum class Adjoint { neither, left, right };

struct SliceSvd {
  Slices u;
  Matrix<double> values;  // One descending row a slice.
  Slices v;
};

struct SliceQr {
  Slices q;
  Slices r;
};

// Tensors of one shape and type, for a CellRule.
struct RecoveryState {
  Tensor data, low_rank, dual, target;
};

class TubalBackend {
 public:
  virtual ~TubalBackend() = default;

  virtual Tensor allocate(Scalar scalar, const Extents& shape) = 0;
  // `scalar` is a's type, or its complex counterpart.
  virtual Tensor copy(const View& a, Scalar scalar, Mirror mirror) = 0;
  virtual Tensor fft(const View& a, bool inverse) = 0;
  virtual CellTotals sweep(const CellRule& rule, const RecoveryState& state) = 0;
  // Its arrays are the cells of this back end's tensors.
  virtual void take_step(const ConsensusStep& step) = 0;
  // Waits for a tensor, and moves it if it is not on `device`.
  virtual Tensor deliver(Tensor a, Device device) = 0;
  // Waits for all the work so far.
  virtual void finish() = 0;

  // This, fft and a mirrored copy refuse cells that are not finite: at once, or when anything next
  // waits.
  virtual Slices to_slices(const View& a, const Basis& basis) = 0;
  virtual Tensor to_tubes(const Slices& a, const Basis& basis) = 0;

  // The same real matrix in every slice.
  virtual Slices repeat(const SliceLayout& layout, const Matrix<double>& matrix) = 0;
  // `values` has one row a slice.
  virtual Slices diagonal(const SliceLayout& layout, const Matrix<double>& values, std::size_t rows,
                          std::size_t cols) = 0;
  // Each slice's leading columns, times that slice's row of `weights`.
  virtual Slices scale_columns(const Slices& a, const Matrix<double>& weights) = 0;
  virtual Slices adjoint(const Slices& a) = 0;
  // Each slice's Frobenius norm, after subtracting `less` if there is one.
  virtual std::vector<double> norms(const Slices& a, const Slices* less) = 0;

  // The product may take over a's memory, if nothing else holds that.
  virtual Slices multiply(Slices a, const Slices& b, Adjoint adjoint) = 0;
  virtual SliceSvd svd(const Slices& a, Vectors vectors) = 0;
  virtual SliceQr qr(const Slices& a, bool full) = 0;
  // Nothing, if a pivot is exactly zero.
  virtual std::optional<Slices> invert(const Slices& a) = 0;
};

// The rows, inner size and columns of a product of slices.
struct ProductShape {
  std::size_t rows, inner, cols;

  ProductShape(const Slices& a, const Slices& b, Adjoint adjoint)
      : rows(adjoint == Adjoint::left ? a.cols : a.rows),
        inner(adjoint == Adjoint::left ? a.rows : a.cols),
        cols(adjoint == Adjoint::right ? b.rows : b.cols) {}
};

// The columns that a factor gets, where `side` is its number of rows.
inline std::size_t factor_columns(const Slices& a, std::size_t side, bool full) {
  return full ? side : std::min(a.rows, a.cols);
}

}  // namespace modeweave::detail
