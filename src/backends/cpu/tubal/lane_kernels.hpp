// The tubal inner loops, which are compiled once for each instruction set (see ../simd/). Most
// give one SIMD lane to each of several tubes or slices, so no size needs a loop of its own.
#pragma once

#include <cstddef>

namespace modeweave::detail {

inline constexpr std::size_t kMostLanes = 16;

enum class TubeTransform { none, real_fft, complex_fft, real_dct, complex_dct };

// Tubes as rows of real numbers, where a complex cell counts as two.
template <class T>
struct TubeSide {
  T* data;
  // If not zero, number i of tube t is at data[i * plane_stride + t - first_tube].
  std::size_t plane_stride = 0;
  std::size_t first_tube = 0;
  // Otherwise it is a strided tensor, with strides in real numbers. A sink is contiguous.
  std::size_t cols = 1;
  std::ptrdiff_t strides[3] = {};
  std::size_t parts = 1;
};

template <class T>
struct TubePass {
  TubeTransform transform;
  bool inverse;
  std::size_t length;
  std::size_t parts;
  TubeSide<const T> source;
  TubeSide<T> sink;
  const void* plan;
};

// Row-major planes, one a lane.
template <class T>
struct LanePlanes {
  T* re[kMostLanes];
  T* im[kMostLanes];
};

template <class T>
struct LaneProduct {
  std::size_t rows, inner, cols;
  bool complex, left_adjoint, right_adjoint;
  LanePlanes<const T> a, b;
  LanePlanes<T> c;
};

// A slice, or its adjoint. A real one has no imaginary plane.
template <class T>
struct PlanarView {
  const T* re;
  const T* im;
  std::size_t row_step, col_step;
  T sign;  // Of the imaginary part.
};

// c may be a, if a is row-major and of the same size.
template <class T>
struct PackedProduct {
  std::size_t rows, inner, cols;
  std::size_t band;  // The rows of a that are packed at once: a multiple of 8.
  PlanarView<T> a, b;
  T* c_re;
  T* c_im;
};

template <class T>
struct TypedLaneKernels {
  std::size_t lanes;
  void* (*make_plan)(TubeTransform transform, std::size_t length);
  void (*free_plan)(void* plan);
  // Scratch holds (length * parts + 1) registers, or 3 * length for a complex DCT. Returns whether
  // the results are finite, which it checks only if the source is a tensor.
  bool (*transform_tubes)(const TubePass<T>& pass, std::size_t first, std::size_t count,
                          T* scratch);
  // Scratch holds two registers for each entry of the three matrices.
  void (*multiply)(const LaneProduct<T>& product, T* scratch);
  // Scratch holds three copies of b and of a band of a, with rows of whole cache lines.
  void (*multiply_packed)(const PackedProduct<T>& product, T* scratch);
};

struct LaneKernels {
  TypedLaneKernels<float> for_float;
  TypedLaneKernels<double> for_double;
  // One sweep of one-sided Jacobi: rotates pairs of columns, `height` entries long, to make their
  // first `rows` entries orthogonal. An entry is one register, or two if complex. Returns the
  // largest squared cosine that it met, ignoring columns whose squared norm is under `floor`.
  double (*jacobi_sweep)(double* columns, std::size_t rows, std::size_t height, std::size_t cols,
                         bool complex, double floor);

  template <class T>
  [[nodiscard]] const TypedLaneKernels<T>& of() const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return for_float;
    } else {
      return for_double;
    }
  }
};

// For simd_level(), and with the fewest lanes.
const LaneKernels& lane_kernels();
extern const LaneKernels lane_kernels_baseline;

}  // namespace modeweave::detail
