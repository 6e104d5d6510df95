// Subspace iteration on the unfolding's Gram matrix without its diagonal, which sampling inflates.
#include "cp/spectral_start.hpp"

#include "core/converted.hpp"
#include "core/lapack.hpp"
#include "core/simd.hpp"
#include "sparse/build.hpp"

namespace modeweave::detail {
namespace {

constexpr int kSteps = 12;

// Only those with two cells or more, since the others add to the diagonal alone.
struct Fibers {
  std::vector<Index> indices;
  std::vector<double> values;
  std::vector<std::size_t> starts = {0};

  Fibers(const Bitif& tensor, double scale, std::size_t mode, int threads) {
    ModeOrder modes = natural_order(tensor.order());
    std::swap(modes[mode], modes.back());
    BitifSource source(tensor);
    const Bitif sorted = build(source, {Duplicates::sum, Traversal::lexicographic, modes, threads});
    std::array<Index, kMaxOrder> fiber{};
    Batch cells;
    for (std::size_t block = 0; block < sorted.blocks(); ++block) {
      sorted.read_entries(block, cells);
      for (std::size_t i = 0; i < cells.count; ++i) {
        bool is_new = false;
        for (std::size_t m = 0; m < tensor.order(); ++m)
          is_new |= std::exchange(fiber[m], cells.index[m][i]) != cells.index[m][i] && m != mode;
        if (is_new) end_fiber();
        indices.push_back(cells.index[mode][i]);
        values.push_back(cells.value[i] * scale);
      }
    }
    end_fiber();
  }

  void end_fiber() {
    if (indices.size() > starts.back() + 1) starts.push_back(indices.size());
    indices.resize(starts.back());
    values.resize(starts.back());
  }

  [[nodiscard]] Matrix<double> gram_times(const Matrix<double>& in) const {
    const std::size_t rank = in.cols();
    Matrix<double> out(in.rows(), rank, 0);
    std::vector<double> sum(rank);
    vectorized([&, rank] {
      for (std::size_t f = 0; f + 1 < starts.size(); ++f) {
        std::ranges::fill(sum, 0);
        for (std::size_t i = starts[f]; i < starts[f + 1]; ++i) {
          for (std::size_t r = 0; r < rank; ++r) sum[r] += values[i] * in(indices[i], r);
        }
        for (std::size_t i = starts[f]; i < starts[f + 1]; ++i) {
          for (std::size_t r = 0; r < rank; ++r)
            out(indices[i], r) += values[i] * (sum[r] - values[i] * in(indices[i], r));
        }
      }
    });
    return out;
  }
};

}  // namespace

void turn_to_leading_subspace(const Bitif& tensor, double scale, std::size_t mode,
                              Matrix<double>& factor, int threads) {
  const Fibers fibers(tensor, scale, mode, threads);
  const std::size_t rows = factor.rows();
  if (fibers.indices.size() < 2 * rows) return;
  const std::size_t count = std::min(rows, factor.cols());
  MatrixView<double> first = factor.view();
  first.cols = count;
  Matrix<double> basis = converted<double>(first);
  Matrix<double> orthonormal(count, rows);
  for (int step = 0; step < kSteps; ++step) {
    Matrix<double> columns = converted<double>(fibers.gram_times(basis).view().transposed());
    lapack_qr(rows, count, columns.data(), count, orthonormal.data());
    basis = converted<double>(orthonormal.view().transposed());
  }
  for (std::size_t i = 0; i < rows; ++i) std::copy_n(&basis(i, 0), count, &factor(i, 0));
}

}  // namespace modeweave::detail
