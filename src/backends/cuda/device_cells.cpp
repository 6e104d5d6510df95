#include "backends/cuda/device_cells.hpp"

#include "core/converted.hpp"
#include "core/random.hpp"

namespace modeweave::detail::cuda {
namespace {

DeviceArray upload_as(Session& session, Scalar scalar, const Matrix<double>& matrix) {
  return with_real_type(scalar, [&]<class T>() {
    return session.upload(converted<T>(matrix.view()).data(),
                          matrix.rows() * matrix.cols() * sizeof(T));
  });
}

// y's unfolding times the transpose of x's. The two have one shape, but for this mode.
Matrix<double> products_of_slices(Session& session, const DeviceCells& x, const DeviceCells& y,
                                  std::size_t mode) {
  constexpr std::size_t kMostNumbers = std::size_t{1} << 24;
  const auto [outer, size, inner] = AroundMode(x.shape, mode);
  const std::size_t rows = y.shape[mode];
  const std::size_t each = rows * size;
  const std::size_t count = inner == 1 ? 1 : std::clamp<std::size_t>(kMostNumbers / each, 1, outer);
  const DeviceArray parts = session.zeros(count * each * size_of(x.scalar));
  const Matrices out{parts.get(), size, each};
  const auto gemm = [&](const GemmCall& call) { session.driver().gemm(Stream::compute, call); };
  if (inner == 1)
    gemm({x.scalar,
          1,
          size,
          outer,
          rows,
          {x.cells.get(), size},
          {y.cells.get(), rows, 0, true},
          out,
          x.scale});
  for (std::size_t first = 0; inner != 1 && first < outer; first += count) {
    gemm({x.scalar,
          std::min(count, outer - first),
          size,
          inner,
          rows,
          {x.cells.at(first * size * inner, x.scalar), inner, size * inner, true},
          {y.cells.at(first * rows * inner, x.scalar), inner, rows * inner},
          out,
          x.scale,
          1});
  }
  const DeviceArray sums = session.allocate(each, Scalar::float64);
  session.launch(AddParts{{}, x.scalar, each, count, parts.get(), sums.get<double>()});
  Matrix<double> found(rows, size);
  session.download(found.data(), sums.get(), each * sizeof(double));
  return found;
}

}  // namespace

std::vector<Level> DeviceCells::levels() const {
  std::vector<Level> all;
  for (const Index dimension : shape) all.push_back(Level::whole(all.size(), dimension));
  return all;
}

ValueScale DeviceCells::measure(Session& session) {
  constexpr std::size_t kRun = std::size_t{1} << 16;
  const std::size_t whole = size() / kRun;
  const DeviceArray sizes = session.allocate(2 * (whole + 1), Scalar::float64);
  auto* const scales = sizes.get<double>();
  double* const norms = scales + whole + 1;
  session.launch(SliceSizes{scalar, whole, kRun, cells.get(), nullptr, scales, norms});
  session.launch(SliceSizes{scalar, 1, size() % kRun,
                            size() % kRun == 0 ? nullptr : cells.at(whole * kRun, scalar), nullptr,
                            scales + whole, norms + whole});
  const std::vector<double> runs = session.download<double>(sizes, 2 * (whole + 1));
  const double limit = scalar == Scalar::float32 ? 0x1p96 : 0x1p768;
  ValueScale values{limit, 0};
  for (std::size_t run = 0; run <= whole; ++run) {
    if (!std::isfinite(runs[whole + 1 + run])) refuse_cell_that_is_not_finite();
    if (runs[whole + 1 + run] != 0) values.scale = std::clamp(runs[run], 1 / limit, values.scale);
  }
  for (std::size_t run = 0; run <= whole; ++run)
    values.squared_norm += std::pow(runs[whole + 1 + run] * (values.scale / runs[run]), 2);
  scale = values.scale;
  // cuBLAS scales a sum only at its end, by when extreme cells would have left the type's range.
  if (std::abs(std::log2(scale)) > 40) {
    const DeviceArray copy = session.allocate(size(), scalar);
    Rearrange scaling{scalar, 1, 1, size(), {cells.get(), 0, 0, 1}, {copy.get(), 0, 0, 1}};
    scaling.scale = std::exchange(scale, 1);
    session.launch(scaling);
    cells = copy;
  }
  return values;
}

DeviceCells DeviceCells::in_float64(const Session& session) const {
  if (scalar == Scalar::float64) return *this;
  DeviceCells wide{Scalar::float64, shape, session.allocate(size(), Scalar::float64), scale};
  session.launch(AddParts{{}, scalar, size(), 1, cells.get(), wide.cells.get<double>()});
  return wide;
}

// To cuBLAS, row-major matrices are their transposes.
DeviceCells DeviceCells::times(const Session& session, std::size_t mode, const DeviceArray& matrix,
                               std::size_t rows) const {
  const auto [outer, length, inner] = AroundMode(shape, mode);
  DeviceCells product{scalar, shape, session.allocate(outer * rows * inner, scalar)};
  product.shape[mode] = static_cast<Index>(rows);
  void* const out = product.cells.get();
  session.driver().gemm(Stream::compute, inner == 1 ? GemmCall{scalar,
                                                               1,
                                                               rows,
                                                               length,
                                                               outer,
                                                               {matrix.get(), length, 0, true},
                                                               {cells.get(), length},
                                                               {out, rows},
                                                               scale}
                                                    : GemmCall{scalar,
                                                               outer,
                                                               inner,
                                                               length,
                                                               rows,
                                                               {cells.get(), inner, length * inner},
                                                               {matrix.get(), length},
                                                               {out, inner, rows * inner},
                                                               scale});
  return product;
}

DeviceArray DeviceCells::unfolded(const Session& session, std::size_t mode) const {
  const AroundMode around(shape, mode);
  if (around.outer == 1) return cells;
  DeviceArray rows = session.allocate(size(), scalar);
  session.launch(SwapAxes{{}, scalar, size(), around.outer, around.size, cells.get(), rows.get()});
  return rows;
}

// A pass over the array costs a card so little that both steps of subspace iteration take it all.
Compression DeviceCells::compressed(Session& session, const Shape& sizes,
                                    std::uint64_t seed) const {
  Compression found{shape, {}, std::vector<Matrix<double>>(shape.size())};
  DeviceCells left = *this;
  for (const std::size_t mode : modes_to_compress(shape, sizes)) {
    Matrix<double>& basis = found.bases[mode] = Matrix<double>(sizes[mode], shape[mode]);
    for (std::size_t i = 0; i < basis.rows() * basis.cols(); ++i)
      basis.data()[i] = uniform(mix(mix(seed) + mode) + i) - 0.5;
    const auto projected = [&] {
      return left.times(session, mode, upload_as(session, scalar, basis), basis.rows());
    };
    for (int step = 0; step < 2; ++step)
      basis = orthonormal_rows(products_of_slices(session, left, projected(), mode), basis.rows());
    left = projected();
  }
  found.core = DenseArray<double>(left.shape);
  session.download(found.core.cells.data(), left.in_float64(session).cells.get(),
                   left.size() * sizeof(double));
  for (double& cell : found.core.cells) cell *= left.scale;
  return found;
}

}  // namespace modeweave::detail::cuda
