#include "kernels/slice_backend.hpp"

#include "core/blas.hpp"

namespace modeweave::detail {

Matrix<double> contract_bands(const BandWalk& walk, std::size_t slots, Rows<double> factor,
                              std::size_t rank) {
  std::vector<Matrix<double>> parts(slots);
  walk([&](const SliceBand& band) {
    const std::size_t width = band.sums.stride;
    Matrix<double>& part = parts[band.slot];
    if (part.rows() == 0) part = Matrix<double>(rank, width, 0);
    multiply(factor.view(band.first_row, band.sums.count, rank).transposed(),
             band.sums.view(0, band.sums.count, width), part.data(), width, 1.0, 1.0);
  });
  for (const Matrix<double>& part : std::span(parts).subspan(1)) {
    for (std::size_t i = 0; i < part.rows() * part.cols(); ++i)
      parts[0].data()[i] += part.data()[i];
  }
  return std::move(parts[0]);
}

Matrix<double> SliceBackend::core(const Bitif& tensor, double scale,
                                  const LevelFactors& factors) const {
  return contract_bands(
      [&](const BandVisitor& visit) { kronecker_sums(tensor, scale, 0, factors, visit); }, slots(),
      factors.rows[0], factors.ranks[0]);
}

void LevelFactors::add(const Level& level, std::size_t rank) {
  const std::size_t stride = padded_stride<double>(rank);
  rows.push_back(
      {stores_.emplace_back(std::make_shared<Buffer<double>>(level.rows() * stride, 0.0))->data(),
       level.rows(), stride});
  ranks.push_back(rank);
}

}  // namespace modeweave::detail
