// Subspace iteration on the unfolding's Gram matrix without its diagonal, which sampling inflates.
#include "models/cp/spectral_start.hpp"

#include "core/converted.hpp"
#include "core/lapack.hpp"
#include "core/simd.hpp"
#include "engine/received_entries.hpp"
#include "sparse/build.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {
namespace {

constexpr int kSteps = 12;

// Gives each process whole fibers of the mode, one after another.
Bitif sorted_by_fiber(const Bitif& share, std::size_t mode, Team& team, int threads) {
  const std::size_t order = share.order();
  ModeOrder modes = natural_order(order);
  std::swap(modes[mode], modes.back());
  const BuildOptions options{Duplicates::sum, Traversal::lexicographic, modes, threads};
  BitifSource own(share);
  if (team.size() == 1) return build(own, options);
  const ReceivedEntries::Owners by_fiber = [&](const Batch& entries, Index* owners) {
    Batch fibers = entries;
    std::fill_n(fibers.index[mode], fibers.count, 0);
    for (std::size_t i = 0; i < fibers.count; ++i)
      owners[i] = static_cast<Index>(cell_hash(fibers, order, i, 0) % team.size());
  };
  ReceivedEntries received(own, by_fiber, team);
  return build(received, options);
}

// Only those with two cells or more, since the others add to the diagonal alone.
struct Fibers {
  std::vector<Index> indices;
  std::vector<double> values;
  std::vector<std::size_t> starts = {0};

  Fibers(const Bitif& sorted, double scale, LossFunction loss, std::size_t mode) {
    std::array<Index, kMaxOrder> fiber{};
    Batch cells;
    for (std::size_t block = 0; block < sorted.blocks(); ++block) {
      sorted.read_entries(block, cells);
      for (std::size_t i = 0; i < cells.count; ++i) {
        bool is_new = false;
        for (std::size_t m = 0; m < sorted.order(); ++m)
          is_new |= std::exchange(fiber[m], cells.index[m][i]) != cells.index[m][i] && m != mode;
        if (is_new) end_fiber();
        indices.push_back(cells.index[mode][i]);
        values.push_back(-loss.derivative(cells.value[i] * scale, 0));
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

void turn_to_leading_subspace(const Bitif& tensor, double scale, LossFunction loss,
                              std::size_t mode, Matrix<double>& factor, const Fit& fit) {
  const Fibers fibers(sorted_by_fiber(tensor, mode, fit.team, fit.threads), scale, loss, mode);
  const std::size_t rows = factor.rows();
  if (fit.team.sum(static_cast<double>(fibers.indices.size())) < 2 * static_cast<double>(rows))
    return;
  const std::size_t count = std::min(rows, factor.cols());
  MatrixView<double> first = factor.view();
  first.cols = count;
  Matrix<double> basis = converted<double>(first);
  Matrix<double> orthonormal(count, rows);
  for (int step = 0; step < kSteps; ++step) {
    Matrix<double> columns = converted<double>(fibers.gram_times(basis).view().transposed());
    fit.team.sum({columns.data(), count * rows});
    lapack_qr(rows, count, columns.data(), count, orthonormal.data());
    basis = converted<double>(orthonormal.view().transposed());
  }
  for (std::size_t i = 0; i < rows; ++i) std::copy_n(&basis(i, 0), count, &factor(i, 0));
}

}  // namespace modeweave::detail
