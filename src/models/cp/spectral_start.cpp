// Subspace iteration on the unfolding's Gram matrix. If the cells are a sample, that leaves out its
// diagonal, which sampling inflates.
#include "models/cp/spectral_start.hpp"

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/lapack.hpp"
#include "core/simd.hpp"
#include "engine/received_entries.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/start.hpp"
#include "sparse/build.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {
namespace {

constexpr int kSteps = 12;

// Gives each process whole fibers of the mode, one after another.
Bitif sorted_by_fiber(const Bitif& shard, std::size_t mode, Team& team, int threads) {
  const std::size_t order = shard.order();
  ModeOrder modes = natural_order(order);
  std::swap(modes[mode], modes.back());
  const BuildOptions options{Duplicates::sum, Traversal::lexicographic, modes, threads};
  BitifSource own(shard);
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

// An unfolding's Gram matrix, without its diagonal.
struct OffDiagonal {
  std::function<Matrix<double>(const Matrix<double>&)> times;
  std::vector<double> diagonal;
  std::size_t cells = 0;  // That share a fiber with another.
};

// Only those with two cells or more, since the others add to the diagonal alone.
struct Fibers {
  struct List {
    std::vector<Index> indices;
    std::vector<double> values;
    std::vector<std::size_t> starts = {0};
  };

  // Short fibers are listed by length, so that the ends of their loops can be predicted.
  std::array<List, 16> lists;
  std::vector<double> squares;  // Of each row's cells among these.
  std::size_t cells = 0;

  void add(std::span<const Index> indices, std::span<const double> values) {
    if (indices.size() < 2) return;
    List& list = lists[std::min(indices.size() - 2, lists.size() - 1)];
    list.indices.insert(list.indices.end(), indices.begin(), indices.end());
    list.values.insert(list.values.end(), values.begin(), values.end());
    list.starts.push_back(list.indices.size());
    for (std::size_t i = 0; i < indices.size(); ++i) squares[indices[i]] += values[i] * values[i];
    cells += indices.size();
  }

  // Columns are independent, so each task takes a cache line of them.
  [[nodiscard]] Matrix<double> gram_times(const Matrix<double>& basis, int threads) const {
    Matrix<double> product(basis.rows(), basis.cols());
    parallel_chunks(
        basis.cols(), kCacheLineDoubles, threads, [&](auto, std::size_t first, std::size_t end) {
          Buffer<double> from(basis.rows() * kCacheLineDoubles, 0.0);
          Buffer<double> to(from.size(), 0.0);
          for (std::size_t i = 0; i < basis.rows(); ++i) {
            for (std::size_t r = first; r < end; ++r)
              from[i * kCacheLineDoubles + r - first] = basis(i, r);
          }
          for (const List& list : lists) {
            vectorized([in = from.data(), out = to.data(), rows = list.indices.data(),
                        x = list.values.data(), bounds = std::span(list.starts)] {
              for (std::size_t f = 0; f + 1 < bounds.size(); ++f) {
                double sum[kCacheLineDoubles] = {};
                for (std::size_t i = bounds[f]; i < bounds[f + 1]; ++i) {
                  const double* const row = in + rows[i] * kCacheLineDoubles;
                  for (std::size_t r = 0; r < kCacheLineDoubles; ++r) sum[r] += x[i] * row[r];
                }
                for (std::size_t i = bounds[f]; i < bounds[f + 1]; ++i) {
                  double* const row = out + rows[i] * kCacheLineDoubles;
                  const double value = x[i];
                  MODEWEAVE_VECTOR_LOOP
                  for (std::size_t r = 0; r < kCacheLineDoubles; ++r) row[r] += value * sum[r];
                }
              }
            });
          }
          for (std::size_t i = 0; i < basis.rows(); ++i) {
            for (std::size_t r = first; r < end; ++r)
              product(i, r) = to[i * kCacheLineDoubles + r - first] - squares[i] * basis(i, r);
          }
        });
    return product;
  }
};

OffDiagonal by_fibers(const Bitif& sorted, double scale, LossFunction loss, std::size_t mode,
                      int threads) {
  OffDiagonal gram{{}, std::vector<double>(sorted.shape[mode])};
  Fibers fibers;
  fibers.squares.resize(gram.diagonal.size());
  std::vector<Index> indices;
  std::vector<double> values;
  std::array<Index, kMaxOrder> fiber{};
  Batch cells;
  for (std::size_t block = 0; block < sorted.blocks(); ++block) {
    sorted.read_entries(block, cells);
    for (std::size_t i = 0; i < cells.count; ++i) {
      bool is_new = false;
      for (std::size_t m = 0; m < sorted.order(); ++m)
        is_new |= std::exchange(fiber[m], cells.index[m][i]) != cells.index[m][i] && m != mode;
      if (is_new) {
        fibers.add(indices, values);
        indices.clear();
        values.clear();
      }
      const double value = -loss.derivative(cells.value[i] * scale, 0);
      indices.push_back(cells.index[mode][i]);
      values.push_back(value);
      gram.diagonal[cells.index[mode][i]] += value * value;
    }
  }
  fibers.add(indices, values);
  gram.cells = fibers.cells;
  gram.times = [all = std::move(fibers), threads](const Matrix<double>& basis) {
    return all.gram_times(basis, threads);
  };
  return gram;
}

// For a short mode of a tensor that has most of its cells. Nothing is sorted.
OffDiagonal by_unfolding(const Bitif& tensor, double scale, LossFunction loss, std::size_t mode,
                         int threads) {
  const std::size_t rows = tensor.shape[mode];
  Matrix<double> fibers(static_cast<std::size_t>(cells_in(tensor.shape)) / rows, rows, 0);
  parallel_for(tensor.blocks(), threads, [&](std::size_t block, std::size_t /*worker*/) {
    Batch cells;
    tensor.read_entries(block, cells);
    std::size_t fiber[kBlockCapacity] = {};
    for (std::size_t m = 0; m < tensor.order(); ++m) {
      for (std::size_t i = 0; m != mode && i < cells.count; ++i)
        fiber[i] = fiber[i] * tensor.shape[m] + cells.index[m][i];
    }
    for (std::size_t i = 0; i < cells.count; ++i)
      fibers(fiber[i], cells.index[mode][i]) = -loss.derivative(cells.value[i] * scale, 0);
  });
  Matrix<double> products = gram_of(fibers.view(), threads);
  OffDiagonal gram{{}, {}, rows > 1 ? tensor.nnz : 0};
  for (std::size_t i = 0; i < rows; ++i) gram.diagonal.push_back(std::exchange(products(i, i), 0));
  gram.times = [all = std::move(products)](const Matrix<double>& basis) {
    Matrix<double> product(basis.rows(), basis.cols());
    multiply(all.view(), basis.view(), product.data(), product.cols());
    return product;
  };
  return gram;
}

// Cholesky's way is much the faster on long columns, but squares their condition number.
Matrix<double> orthonormal_basis(const Matrix<double>& columns, int threads) {
  constexpr double kLeastPivot = 1e-3;
  const std::size_t count = columns.cols();
  const Matrix<double> gram = gram_of(columns.view(), threads);
  // LAPACK's lower triangle is the upper one here.
  Matrix<double> triangle = gram;
  Matrix<double> inverse(count, count);
  bool is_safe = columns.rows() > 8 * count && lapack_cholesky(count, triangle.data());
  for (std::size_t r = 0; is_safe && r < count; ++r) {
    std::fill_n(&triangle(r, 0), r, 0);
    is_safe = std::pow(triangle(r, r), 2) > std::max(kLeastPivot * gram(r, r), 1e-200);
  }
  if (is_safe && lapack_invert(count, triangle.data(), inverse.data())) {
    Matrix<double> basis(columns.rows(), count);
    multiply(columns.view(), inverse.view(), basis.data(), count);
    return basis;
  }
  Matrix<double> reflected = converted<double>(columns.view().transposed());
  Matrix<double> basis(count, columns.rows());
  lapack_qr(columns.rows(), count, reflected.data(), count, basis.data());
  return converted<double>(basis.view().transposed());
}

}  // namespace

void turn_to_leading_subspace(const Bitif& tensor, double scale, LossFunction loss,
                              std::size_t mode, Matrix<double>& factor, const Fit& fit) {
  constexpr double kLeastToUnfold = 1 << 16;
  constexpr std::size_t kLongestToUnfold = 1024;
  const std::size_t rows = factor.rows();
  const bool unfolds =
      fit.team.size() == 1 && rows <= kLongestToUnfold &&
      static_cast<double>(tensor.nnz) > std::max(kLeastToUnfold, cells_in(tensor.shape) / 2);
  const OffDiagonal gram = unfolds ? by_unfolding(tensor, scale, loss, mode, fit.threads)
                                   : by_fibers(sorted_by_fiber(tensor, mode, fit.team, fit.threads),
                                               scale, loss, mode, fit.threads);
  const bool is_sample = fit.options.missing == Missing::unknown || !fit.options.svd_start;
  if (is_sample && fit.team.sum(static_cast<double>(gram.cells)) < 2 * static_cast<double>(rows))
    return;
  const std::size_t count = std::min(rows, factor.cols());
  MatrixView<double> first = factor.view();
  first.cols = count;
  Matrix<double> basis = converted<double>(first);
  for (int step = 0; step < kSteps; ++step) {
    Matrix<double> columns = gram.times(basis);
    for (std::size_t i = 0; !is_sample && i < rows; ++i) {
      for (std::size_t r = 0; r < count; ++r) columns(i, r) += gram.diagonal[i] * basis(i, r);
    }
    fit.team.sum({columns.data(), count * rows});
    basis = orthonormal_basis(columns, fit.threads);
  }
  for (std::size_t i = 0; i < rows; ++i) std::copy_n(&basis(i, 0), count, &factor(i, 0));
}

std::vector<Matrix<double>> svd_start(const Bitif& tensor, const Fit& fit) {
  const SerialBlas serial_blas;
  const double scale = std::ranges::min(
      fit.team.gather_one(tensor.nnz != 0 ? measure_values(tensor, fit.threads).scale : HUGE_VAL));
  const CpOptions signs{.seed = fit.options.seed};
  std::vector<Matrix<double>> factors;
  for (std::size_t mode = 0; mode < tensor.order(); ++mode) {
    factors.push_back(starting_factor<double>(mode, tensor.shape[mode],
                                              {fit.rank, signs, fit.threads, fit.team}));
    turn_to_leading_subspace(tensor, scale, {}, mode, factors.back(), fit);
  }
  return factors;
}

}  // namespace modeweave::detail
