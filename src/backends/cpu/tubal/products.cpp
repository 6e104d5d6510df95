// Products of slices: small ones across SIMD lanes, most from packed copies, and the rest by BLAS.
#include "backends/cpu/tubal/cpu_backend.hpp"
#include "backends/cpu/tubal/lane_kernels.hpp"
#include "backends/cpu/tubal/planes.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

// The three matrices' entries together, up to which lanes beat BLAS.
constexpr std::size_t kLaneEntries = 3 * 12 * 12;
// Past this, a packed panel no longer fits the L2 cache.
constexpr std::size_t kDeepestPacked = 1024;
constexpr std::size_t kBandBytes = 480 << 10;

template <class T>
void multiply_in_lanes(const TubalWorkspace& workspace, const Slices& a, const Slices& b,
                       Adjoint adjoint, const Slices& c, std::size_t entries) {
  const TypedLaneKernels<T>& kernels = lane_kernels().of<T>();
  const ProductShape shape(a, b, adjoint);
  const std::size_t room = 2 * entries * kernels.lanes;
  const std::vector<T> zeros(entries);
  const auto cost = static_cast<double>(shape.rows * shape.inner * shape.cols + entries);
  workspace.spread<T>(c.layout.count, kernels.lanes, cost, room + entries,
                      [&](std::size_t begin, std::size_t end, T* scratch) {
                        LaneProduct<T> product{shape.rows,
                                               shape.inner,
                                               shape.cols,
                                               c.layout.complex_count() != 0,
                                               adjoint == Adjoint::left,
                                               adjoint == Adjoint::right,
                                               {},
                                               {},
                                               {}};
                        const auto point = [](auto& lanes, std::size_t lane, Planes<T> slice,
                                              auto* absent) {
                          lanes.re[lane] = slice.re;
                          lanes.im[lane] = slice.im != nullptr ? slice.im : absent;
                        };
                        for (std::size_t first = begin; first < end; first += kernels.lanes) {
                          for (std::size_t lane = 0; lane < kernels.lanes; ++lane) {
                            const std::size_t k = std::min(first + lane, end - 1);
                            point(product.a, lane, {a, k}, zeros.data());
                            point(product.b, lane, {b, k}, zeros.data());
                            point(product.c, lane, {c, k}, scratch + room);
                          }
                          kernels.multiply(product, scratch);
                        }
                      });
}

template <class T>
PlanarView<T> view_from_row(Planes<T> slice, bool adjoint, std::size_t row) {
  const std::size_t offset = adjoint ? row : row * slice.cols;
  const T* const im = slice.im != nullptr ? slice.im + offset : nullptr;
  if (adjoint) return {slice.re + offset, im, 1, slice.cols, -1};
  return {slice.re + offset, im, slice.cols, 1, 1};
}

template <class T>
void multiply_by_blas(const PackedProduct<T>& p) {
  const auto add = [&](const T* a, const T* b, T* c, T scale, T keep) {
    using Signed = std::ptrdiff_t;
    multiply<T>({a, p.rows, p.inner, Signed(p.a.row_step), Signed(p.a.col_step)},
                {b, p.inner, p.cols, Signed(p.b.row_step), Signed(p.b.col_step)}, c, p.cols, scale,
                keep);
  };
  add(p.a.re, p.b.re, p.c_re, 1, 0);
  if (p.c_im == nullptr) return;
  add(p.a.re, p.b.im, p.c_im, p.b.sign, 0);
  add(p.a.im, p.b.im, p.c_re, -p.a.sign * p.b.sign, 1);
  add(p.a.im, p.b.re, p.c_im, p.a.sign, 1);
}

template <class T>
void multiply_one_by_one(const TubalWorkspace& workspace, const Slices& a, const Slices& b,
                         Adjoint adjoint, const Slices& c, bool packed) {
  const ProductShape shape(a, b, adjoint);
  const auto threads = static_cast<std::size_t>(workspace.threads());
  // With too few slices to go round, threads share each slice's rows.
  const std::size_t wanted = threads == 1 ? 1 : ceil_div(4 * threads, c.layout.count);
  const std::size_t share = std::max<std::size_t>(64, ceil_div(shape.rows, wanted));
  const std::size_t shares = ceil_div(shape.rows, share);
  const std::size_t rows = std::min(share, shape.rows);
  const std::size_t line = kCacheLine / sizeof(T);
  const std::size_t band =
      round_up(std::min(rows, kBandBytes / (3 * sizeof(T) * shape.inner) + 1), 8);
  const std::size_t room =
      3 * (band * round_up(shape.inner, line) + shape.inner * round_up(shape.cols, line));
  const double cost = static_cast<double>(rows * shape.inner) * static_cast<double>(shape.cols) / 4;
  const auto multiply_packed = lane_kernels().of<T>().multiply_packed;
  workspace.spread<T>(c.layout.count * shares, 1, cost, packed ? room : 0,
                      [&](std::size_t begin, std::size_t end, T* scratch) {
                        for (std::size_t task = begin; task < end; ++task) {
                          const std::size_t k = task / shares;
                          const std::size_t first = task % shares * share;
                          const Planes<T> out(c, k);
                          const PackedProduct<T> product{
                              std::min(share, shape.rows - first),
                              shape.inner,
                              shape.cols,
                              band,
                              view_from_row<T>({a, k}, adjoint == Adjoint::left, first),
                              view_from_row<T>({b, k}, adjoint == Adjoint::right, 0),
                              out.re + first * shape.cols,
                              out.im != nullptr ? out.im + first * shape.cols : nullptr};
                          if (packed) {
                            multiply_packed(product, scratch);
                          } else {
                            multiply_by_blas(product);
                          }
                        }
                      });
}

bool packing_pays(const Slices& a, const ProductShape& shape, Adjoint adjoint, int threads) {
  if (simd_level() == Simd::baseline || shape.inner > kDeepestPacked) return false;
  // Each thread's copies must stay small beside the tensors.
  const bool small_copies = shape.inner * shape.cols <= (1 << 14) ||
                            plane_count(a.layout) >= 6 * static_cast<std::size_t>(threads);
  return small_copies && std::min(shape.rows, shape.cols) >= (adjoint == Adjoint::left ? 64 : 12);
}

}  // namespace

Slices CpuTubalBackend::multiply(Slices a, const Slices& b, Adjoint adjoint) {
  const ProductShape shape(a, b, adjoint);
  const std::size_t entries = a.rows * a.cols + b.rows * b.cols + shape.rows * shape.cols;
  const bool in_lanes = entries <= kLaneEntries;
  const bool packed = packing_pays(a, shape, adjoint, workspace_.threads());
  const bool in_place = (in_lanes || packed) && a.data.use_count() == 1 &&
                        adjoint != Adjoint::left && shape.cols == shape.inner;
  const Slices c = in_place ? a : workspace_.slices(a.layout, shape.rows, shape.cols);
  with_real_type(a.layout.precision, [&]<class T>() {
    if (in_lanes) {
      multiply_in_lanes<T>(workspace_, a, b, adjoint, c, entries);
    } else {
      multiply_one_by_one<T>(workspace_, a, b, adjoint, c, packed);
    }
  });
  return c;
}

}  // namespace modeweave::detail
