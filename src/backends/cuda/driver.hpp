// The one layer between the back end and CUDA's runtime and libraries. Work is queued on a stream,
// and is ordered only within its stream, or by events. A failure throws DeviceError, or
// MemoryError if memory ran out. Several threads may call at once, each on streams of its own.
#pragma once

#include <memory>
#include <string>
#include <variant>

#include "backends/cuda/kernels/cell_values.hpp"
#include "backends/cuda/kernels/coefficients.hpp"
#include "backends/cuda/kernels/dense.hpp"
#include "backends/cuda/kernels/dense_cp.hpp"
#include "backends/cuda/kernels/householder.hpp"
#include "backends/cuda/kernels/jacobi.hpp"
#include "backends/cuda/kernels/judge_cells.hpp"
#include "backends/cuda/kernels/mttkrp.hpp"
#include "backends/cuda/kernels/rearrange.hpp"
#include "backends/cuda/kernels/stored_cells.hpp"
#include "backends/cuda/kernels/ttm.hpp"
#include "backends/cuda/kernels/tucker.hpp"
#include "backends/cuda/kernels/update_rows.hpp"
#include "core/lapack.hpp"

namespace modeweave::detail::cuda {

using Kernel =
    std::variant<RearrangeTiles, DctTwiddle, SliceSizes, SweepCells, FactorPanel, GroupRotations,
                 SortColumns, DiagonalSigns, MttkrpBlocks, FoldBusyRows, AddParts, SumRuns,
                 MergeRuns, PackFibers, SumLoss, SumNormalEquations, UpdateRows<ProximalStep>,
                 UpdateRows<MultiplicativeStep>, UpdateRows<PosteriorStep>, UpdateRows<Rescale>,
                 UpdateRows<Extrapolation>, GatherRows, ScatterRows, AddFiberRows, FiberCoordinates,
                 SetExtrapolation, SetProximalStep, SetMultiplicativeStep, SetLinearSolve,
                 SumKroneckerRows, SwapAxes, StepToConsensus, JudgeCells, KhatriRao, ContractRows,
                 SumSquaredErrors, CellValues, AddGradients>;

// The pool's streams follow the named ones.
enum class Stream : std::size_t { compute, upload, download, first_of_pool };
inline constexpr std::size_t kPoolStreams = 8;
inline constexpr std::size_t kStreams =
    static_cast<std::size_t>(Stream::first_of_pool) + kPoolStreams;

// A point in a stream.
using Event = std::shared_ptr<void>;

enum class Memory { device, pinned };

// The most that a launch's blocks, or the entries of one FFT call, may number.
inline constexpr std::size_t kMost32 = INT32_MAX;
// The longest side that svd() takes in a batch.
inline constexpr std::size_t kBatchedSvdSide = 32;

// Past that, the size of orgqr's work space can overflow.
inline bool library_can_form_q(std::size_t rows, std::size_t q_cols) {
  return rows * q_cols <= kMost32 / 2;
}

// Unscaled transforms of contiguous tubes, out of place, and aligned as complex numbers. A real
// tube has length / 2 + 1 frequencies, and its inverse transform destroys them.
struct FftCall {
  Scalar tubes;
  bool inverse;
  std::size_t length, count;
  void* in;
  void* out;
};

// Column-major matrices, `stride` entries apart.
struct Matrices {
  void* data;
  std::size_t leading;
  std::size_t stride = 0;
  bool adjoint = false;
};

// c = scale a b + keep c
struct GemmCall {
  Scalar scalar;
  std::size_t count, rows, inner, cols;
  Matrices a, b, c;
  double scale = 1;
  double keep = 0;
};

// What the factorisations share. `a` holds `count` packed column-major matrices, and is destroyed.
// Each matrix gets an info code, which is zero on success. They return the bytes of work space that
// they need, and do nothing else until they are given it.
struct FactorCall {
  Scalar scalar;
  std::size_t count, rows, cols;
  void* a;
  int* info;
  void* work = nullptr;
};

class Driver {
 public:
  virtual ~Driver() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  // Makes the device this thread's own, until the result is destroyed.
  [[nodiscard]] virtual std::shared_ptr<void> enter() = 0;
  [[nodiscard]] virtual std::size_t free_bytes() = 0;
  // Null if there is no room.
  virtual void* allocate(Memory kind, std::size_t bytes) = 0;
  // Waits for all work first.
  virtual void release(Memory kind, void* memory) noexcept = 0;

  virtual Event record(Stream stream) = 0;
  virtual void wait(Stream stream, const Event& event) = 0;
  // These two block the host. The second waits for other libraries' streams too.
  virtual void synchronize(const Event& event) = 0;
  virtual void synchronize() = 0;

  // Host memory must be pinned.
  virtual void copy(Stream stream, void* to, const void* from, std::size_t bytes) = 0;
  virtual void clear(Stream stream, void* memory, std::size_t bytes) = 0;
  virtual void launch(Stream stream, const Kernel& kernel) = 0;

  // On the compute stream, as plans share their work space.
  virtual void fft(const FftCall& call) = 0;
  virtual void gemm(Stream stream, const GemmCall& call) = 0;
  // a = u diag(values) v^H. A batch of more than one must have full vectors, or none.
  virtual std::size_t svd(Stream stream, const FactorCall& call, Vectors vectors, void* values,
                          void* u, void* v) = 0;
  // One matrix. Leaves R in a, and `q_cols` columns in q. It has two info codes.
  virtual std::size_t qr(Stream stream, const FactorCall& call, std::size_t q_cols, void* q) = 0;
  // One matrix, whose `inverse` starts as the identity. Of its two info codes, the first is
  // positive for a zero pivot.
  virtual std::size_t invert(Stream stream, const FactorCall& call, void* inverse) = 0;
  // `pointers` is on the device, and lists the matrices and then their inverses. There are two
  // arrays of info codes.
  virtual std::size_t invert_batch(Stream stream, const FactorCall& call,
                                   void* const* pointers) = 0;
};

// Both throw DeviceError, saying why, if there is no GPU or this build has no CUDA.
int count_nvidia_cards();
std::shared_ptr<Driver> open_nvidia_driver(int card = 0);

}  // namespace modeweave::detail::cuda
