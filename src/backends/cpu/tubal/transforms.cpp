// Between tubes and planes.
#include <atomic>

#include "backends/cpu/tubal/cpu_backend.hpp"
#include "backends/cpu/tubal/lane_kernels.hpp"
#include "backends/cpu/tubal/planes.hpp"
#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

// A matrix transforms this many tubes at once, while they are in cache.
constexpr std::size_t kMatrixBatch = 256;

template <class T>
TubeSide<T> side_of(const View& a) {
  const auto parts = static_cast<std::ptrdiff_t>(parts_of(a.scalar));
  return {.data = static_cast<T*>(const_cast<void*>(a.cells)),
          .cols = a.shape[1],
          .strides = {a.strides[0] * parts, a.strides[1] * parts, a.strides[2] * parts},
          .parts = parts_of(a.scalar)};
}

template <class T>
TubeSide<T> side_of(const Slices& a) {
  return {static_cast<T*>(a.data.get()), plane_stride(a)};
}

TubeTransform transform_of(Basis::Kind kind, bool complex) {
  if (kind == Basis::Kind::fft)
    return complex ? TubeTransform::complex_fft : TubeTransform::real_fft;
  if (kind == Basis::Kind::dct)
    return complex ? TubeTransform::complex_dct : TubeTransform::real_dct;
  return TubeTransform::none;
}

// The real matrix that takes a tube's numbers to its planes, or back.
template <class T>
Matrix<T> planar_matrix(const Basis& basis, bool inverse) {
  const std::size_t parts = parts_of(basis.tubes);
  Matrix<T> matrix(basis.length * parts, basis.length * parts);
  for (std::size_t k = 0; k < basis.layout.count; ++k) {
    for (std::size_t t = 0; t < basis.length; ++t) {
      const std::complex<T> entry(inverse ? basis.backward(t, k) : basis.forward(k, t));
      const T block[2][2] = {{entry.real(), -entry.imag()}, {entry.imag(), entry.real()}};
      for (std::size_t half = 0; half < (basis.layout.is_real(k) ? 1 : 2); ++half) {
        const std::size_t plane = first_plane(basis.layout, k) + half;
        for (std::size_t part = 0; part < parts; ++part) {
          if (inverse) {
            matrix(t * parts + part, plane) = block[part][half];
          } else {
            matrix(plane, t * parts + part) = block[half][part];
          }
        }
      }
    }
  }
  return matrix;
}

template <class T>
class TubeRunner {
 public:
  TubeRunner(const Basis& basis, bool inverse, std::size_t tubes, TubeSide<const T> source,
             TubeSide<T> sink)
      : tubes_(tubes),
        width_(basis.length * parts_of(basis.tubes)),
        kernels_((is_few_and_long() ? lane_kernels_baseline : lane_kernels()).template of<T>()),
        pass_{transform_of(basis.kind, is_complex(basis.tubes)),
              inverse,
              basis.length,
              parts_of(basis.tubes),
              source,
              sink,
              nullptr},
        plan_(kernels_.make_plan(pass_.transform, basis.length), kernels_.free_plan) {
    pass_.plan = plan_.get();
    if (basis.kind == Basis::Kind::matrix) matrix_ = planar_matrix<T>(basis, inverse);
  }

  // Returns whether the tubes were finite.
  [[nodiscard]] bool run(const TubalWorkspace& workspace) const {
    const bool by_matrix = matrix_.rows() != 0;
    const std::size_t staging = by_matrix ? width_ * kMatrixBatch : 0;
    const std::size_t spare = pass_.transform == TubeTransform::complex_dct ? pass_.length : 1;
    const std::size_t unit =
        by_matrix ? kMatrixBatch : kernels_.lanes * (is_few_and_long() ? 4 : 1);
    std::atomic<bool> finite = true;
    workspace.spread<T>(
        tubes_, unit, static_cast<double>(width_), staging + (width_ + spare) * kernels_.lanes,
        [&](std::size_t begin, std::size_t end, T* scratch) {
          const std::size_t step = by_matrix ? kMatrixBatch : end - begin;
          for (std::size_t first = begin; first < end; first += step) {
            const std::size_t count = std::min(step, end - first);
            if (!(by_matrix ? apply_matrix(first, count, scratch, scratch + staging)
                            : kernels_.transform_tubes(pass_, first, count, scratch))) {
              finite = false;
            }
          }
        });
    return finite;
  }

 private:
  // Wide registers of a few long tubes, on every thread, would take more memory than the tensor.
  [[nodiscard]] bool is_few_and_long() const {
    return tubes_ < 4 * kMostLanes && width_ > (1 << 15);
  }

  bool apply_matrix(std::size_t first, std::size_t count, T* staged, T* scratch) const {
    const auto planes = [&](const T* data, std::size_t stride) {
      return MatrixView<T>{data, width_, count, static_cast<std::ptrdiff_t>(stride)};
    };
    TubePass<T> pass = pass_;
    if (pass.inverse) {
      multiply(matrix_.view(), planes(pass.source.data + first, pass.source.plane_stride), staged,
               kMatrixBatch);
      pass.source = {staged, kMatrixBatch, first};
      return kernels_.transform_tubes(pass, first, count, scratch);
    }
    pass.sink = {staged, kMatrixBatch, first};
    const bool finite = kernels_.transform_tubes(pass, first, count, scratch);
    multiply(matrix_.view(), planes(staged, kMatrixBatch), pass_.sink.data + first,
             pass_.sink.plane_stride);
    return finite;
  }

  std::size_t tubes_;
  std::size_t width_;
  const TypedLaneKernels<T>& kernels_;
  TubePass<T> pass_;
  std::unique_ptr<void, void (*)(void*)> plan_;
  Matrix<T> matrix_;
};

template <class Source, class Sink>
bool run_tubes(const TubalWorkspace& workspace, const Basis& basis, bool inverse, std::size_t tubes,
               const Source& source, const Sink& sink) {
  return with_real_type(basis.tubes, [&]<class T>() {
    return TubeRunner<T>(basis, inverse, tubes, side_of<const T>(source), side_of<T>(sink))
        .run(workspace);
  });
}

}  // namespace

Tensor CpuTubalBackend::fft(const View& a, bool inverse) {
  Basis basis;
  basis.length = a.shape[2];
  basis.tubes = complex_of(a.scalar);
  const Tensor result = workspace_.tensor(basis.tubes, a.shape);
  if (!run_tubes(workspace_, basis, inverse, a.shape[0] * a.shape[1], a, View(result)))
    refuse(kNotFinite);
  return result;
}

Slices CpuTubalBackend::to_slices(const View& a, const Basis& basis) {
  const Slices result = workspace_.slices(basis.layout, a.shape[0], a.shape[1]);
  if (!run_tubes(workspace_, basis, false, a.shape[0] * a.shape[1], a, result)) refuse(kNotFinite);
  return result;
}

Tensor CpuTubalBackend::to_tubes(const Slices& a, const Basis& basis) {
  const Tensor result = workspace_.tensor(basis.tubes, {a.rows, a.cols, basis.length});
  run_tubes(workspace_, basis, true, a.rows * a.cols, a, View(result));
  return result;
}

}  // namespace modeweave::detail
