#include "backends/cpu/stored_cells.hpp"

#include <array>
#include <numeric>

#include "backends/cpu/kernel_table.hpp"
#include "core/flush_subnormals.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

// Four sums run side by side, so the bits do not depend on the instruction set.
template <class Rule, class T>
LossSums sum_terms(const double* values, const T* model, std::size_t count, double width) {
  return vectorized([=] {
    constexpr std::size_t kLanes = 4;
    constexpr std::size_t kTerms = sizeof(LossSums) / sizeof(double);
    double sums[kTerms][kLanes] = {};
    const auto add = [&](std::size_t i, std::size_t lane) {
      const LossSums terms = LossSums::of<Rule>(values[i], model[i], width);
      sums[0][lane] += terms.loss;
      sums[1][lane] += terms.squared_derivatives;
      sums[2][lane] += terms.squared_errors;
      sums[3][lane] += terms.values;
      sums[4][lane] += terms.model_values;
      sums[5][lane] += terms.products;
    };
    std::size_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      MODEWEAVE_VECTOR_LOOP
      for (std::size_t lane = 0; lane < kLanes; ++lane) add(i + lane, lane);
    }
    for (; i < count; ++i) add(i, 0);
    std::array<double, kTerms> totals{};
    for (std::size_t k = 0; k < kTerms; ++k)
      totals[k] = sums[k][0] + sums[k][1] + sums[k][2] + sums[k][3];
    return std::bit_cast<LossSums>(totals);
  });
}

// Gives the root of each nonzero's weight, and its target times that.
template <class T>
void reweigh(const Observations<T>& seen, const T* own, LossFunction loss, double* roots,
             double* targets) {
  vectorized([=] {
    constexpr std::size_t kLine = NormalEquations::kLine;
    for (std::size_t i = 0; i < seen.count; ++i) {
      T sums[kLine] = {};
      for (std::size_t column = 0; column < seen.layout.rows; column += kLine) {
        T terms[kLine];
        std::copy_n(own + column, kLine, terms);
        for (std::size_t m = 0; m < seen.others; ++m) {
          const T* const row = seen.means[m] + seen.rows[m][i] * seen.layout.stride + column;
          for (std::size_t j = 0; j < kLine; ++j) terms[j] *= row[j];
        }
        for (std::size_t j = 0; j < kLine; ++j) sums[j] += terms[j];
      }
      targets[i] = std::reduce(sums, sums + kLine);
    }
    with_loss_rule(loss.kind, [&](auto rule) {
      MODEWEAVE_VECTOR_LOOP
      for (std::size_t i = 0; i < seen.count; ++i) {
        const Reweighted term =
            Reweighted::of<decltype(rule)>(seen.values[i], targets[i], loss.delta);
        roots[i] = std::sqrt(term.weight);
        targets[i] = term.target * roots[i];
      }
    });
  });
}

}  // namespace

template <class T>
LossSums sum_loss(const Bitif& tensor, double scale, const LevelFactors<T>& factors,
                  LossFunction loss, int threads) {
  constexpr std::size_t kGrain = 16;
  const auto model_values = kernels_for<T>().model_values;
  std::vector<LossSums> parts(ceil_div(tensor.blocks(), kGrain));
  parallel_chunks(tensor.blocks(), kGrain, threads, [&](auto chunk, auto begin, auto end) {
    const FlushSubnormals flush;
    LossSums sums{};
    for (std::size_t number = begin; number < end; ++number) {
      T model[kBlockRoom];
      double values[kBlockRoom];
      model_values(tensor.block_data(number), tensor.order(), factors.means,
                   padded_stride<T>(factors.rank), model);
      const BlockReader block = tensor.block(number);
      block.values(scale, values);
      sums += with_loss_rule(loss.kind, [&](auto rule) {
        return sum_terms<decltype(rule)>(values, model, block.count(), loss.delta);
      });
    }
    parts[chunk] = sums;
  });
  LossSums total{};
  for (const LossSums& part : parts) total += part;
  return total;
}

template <class T>
void sum_normal_equations(const SliceOrder& cells, double scale, const LevelFactors<T>& factors,
                          LossFunction loss, std::size_t level, const BandVisitor& visit) {
  const NormalEquations layout(factors.rank, padded_stride<T>(factors.rank));
  Observations<T> shared{};
  shared.rank = factors.rank;
  shared.layout = layout;
  for (std::size_t l = 0; l < factors.order; ++l) {
    if (l == level) continue;
    shared.means[shared.others] = factors.means[l];
    shared.variances[shared.others++] = factors.variances[l];
  }
  const bool is_weighted = !traits_of(loss.kind).is_quadratic;
  const auto add = [&, kernel = kernels_for<T>().add_observations](const SlicePiece& piece,
                                                                   void* scratch, double* sums) {
    Observations<T> seen = shared;
    seen.rows = piece.rows;
    seen.values = piece.values;
    seen.count = piece.count;
    seen.fetchable = factors.is_cached ? 0 : piece.count + piece.following;
    double roots[kSlicePiece];
    double targets[kSlicePiece];
    if (is_weighted) {
      reweigh(seen, factors.means[level] + piece.own_row * layout.stride, loss, roots, targets);
      seen.roots = roots;
      seen.values = targets;
    }
    kernel(seen, static_cast<T*>(scratch), sums);
    sums[layout.observations()] += static_cast<double>(piece.count);
  };
  cells.sum(scale, {layout.size(), kSlicePiece * layout.stride * sizeof(T), add}, visit);
}

#define MODEWEAVE_INSTANTIATE(T)                                                               \
  template LossSums sum_loss(const Bitif&, double, const LevelFactors<T>&, LossFunction, int); \
  template void sum_normal_equations(const SliceOrder&, double, const LevelFactors<T>&,        \
                                     LossFunction, std::size_t, const BandVisitor&);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
