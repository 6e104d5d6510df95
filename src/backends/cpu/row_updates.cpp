#include "backends/cpu/row_updates.hpp"

#include "backends/cpu/row_solver.hpp"
#include "core/blas.hpp"
#include "core/flush_subnormals.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

auto adding_to(double* totals) {
  return [totals](std::size_t i, double number) { totals[i] += number; };
}

// Calls body(slot, begin, end) on one stretch of the rows for each thread.
template <class Body>
void spread_rows(std::size_t rows, int threads, const Body& body) {
  const std::size_t share = round_up(ceil_div(rows + 1, static_cast<std::size_t>(threads)), 256);
  parallel_chunks(rows, share, threads, [&](auto slot, auto begin, auto end) {
    const FlushSubnormals flush;
    body(slot, begin, end);
  });
}

template <class Rule, class T>
UpdateSummary apply_rule(const Rule& rule, Rows<T> rows, const T* sums, int threads) {
  SlotTotals totals(threads, rule.total_count());
  spread_rows(rows.count, threads, [&](auto slot, std::size_t begin, std::size_t end) {
    vectorized([=, add = adding_to(totals.of(slot)), beside = sums ? sums : rows.data] {
      for (std::size_t i = begin; i < end; ++i) rule.apply(rows[i], beside + i * rows.stride, add);
    });
  });
  return {totals.sum()};
}

template <class T>
UpdateSummary apply_rule(const LinearSolve& rule, Rows<T> rows, const T* sums, int threads) {
  RowSolver<T> solver(rule.rank, threads);
  solver.start(rule);
  std::copy_n(sums, rows.count * rows.stride, rows.data);
  spread_rows(rows.count, threads, [&](auto slot, auto begin, auto end) {
    solver.solve(slot, rows[begin], end - begin);
  });
  return solver.summary();
}

// Rows are independent, so each takes a SIMD lane. `lanes` has room for them and for their sums.
constexpr std::size_t kDescentLanes = 32;

template <class T>
void descend_in_lanes(const ProximalStep& step, Rows<T> rows, const T* sums, T* lanes,
                      double* totals) {
  vectorized([=, rule = step] {
    T* const lane_sums = lanes + rule.rank * kDescentLanes;
    for (std::size_t i = 0; i < rows.count; ++i) {
      const T* const sum = sums + i * rows.stride;
      const bool empty = rule.is_empty(sum);
      for (std::size_t r = 0; r < rule.rank; ++r) {
        lane_sums[r * kDescentLanes + i] = sum[r];
        lanes[r * kDescentLanes + i] = empty ? 0 : rows[i][r];
      }
    }
    rule.descend<kDescentLanes>(lane_sums, lanes);
    for (std::size_t i = 0; i < rows.count; ++i) {
      for (std::size_t r = 0; r < rule.rank; ++r) rows[i][r] = lanes[r * kDescentLanes + i];
      rule.add_totals(rows[i], sums + i * rows.stride, adding_to(totals));
    }
  });
}

template <class T>
UpdateSummary apply_rule(const ProximalStep& rule, Rows<T> rows, const T* sums, int threads) {
  constexpr std::size_t kBand = 8 * kDescentLanes;
  const std::size_t rank = rule.rank;
  SlotTotals totals(threads, rule.total_count());
  SlotTotals grams(threads, rank * rank);
  spread_rows(rows.count, blas_callers(threads), [&](auto slot, auto begin, auto end) {
    Matrix<T> lanes(2 * rank, kDescentLanes, T{0});
    Matrix<T> gram(rank, rank);
    for (std::size_t band = begin; band < end; band += kBand) {
      const std::size_t band_end = std::min(end, band + kBand);
      for (std::size_t first = band; first < band_end; first += kDescentLanes) {
        descend_in_lanes<T>(rule,
                            {rows[first], std::min(kDescentLanes, band_end - first), rows.stride},
                            sums + first * rows.stride, lanes.data(), totals.of(slot));
      }
      const MatrixView<T> solved = rows.view(band, band_end - band, rank);
      multiply(solved.transposed(), solved, gram.data(), rank);
      double* const total = grams.of(slot);
      for (std::size_t i = 0; i < rank * rank; ++i) total[i] += gram.data()[i];
    }
  });
  UpdateSummary summary{totals.sum(), Matrix<double>(rank, rank)};
  std::ranges::copy(grams.sum(), summary.gram.data());
  return summary;
}

template <class Rule, class T>
  requires std::is_same_v<Rule, PosteriorStep> || std::is_same_v<Rule, Extrapolation>
UpdateSummary apply_rule(const Rule& /*rule*/, Rows<T> /*rows*/, const T* /*sums*/,
                         int /*threads*/) {
  throw std::logic_error("this rule does not go by an MTTKRP");
}

// `sizes` has padded rows for the columns' sizes, their inverses, and the sums of magnitudes.
template <Extrapolation::Path Along, class T>
void carry_on(Rows<T> rows, T* previous, T step, T* sizes) {
  vectorized([=] {
    constexpr std::size_t kLine = kCacheLine / sizeof(T);
    for (std::size_t at = 0; at < rows.count * rows.stride; at += rows.stride) {
      for (std::size_t line = 0; line < rows.stride; line += kLine) {
        MODEWEAVE_VECTOR_LOOP
        for (std::size_t j = 0; j < kLine; ++j) {
          const std::size_t r = line + j;
          const T now = rows.data[at + r];
          const T next = Extrapolation::carried_on<Along>(now, previous[at + r] * sizes[r], step);
          previous[at + r] = now * sizes[rows.stride + r];
          rows.data[at + r] = next;
          sizes[2 * rows.stride + r] += std::fabs(next);
        }
      }
    }
  });
}

}  // namespace

template <class T>
UpdateSummary extrapolate_rows(const Extrapolation& rule, Rows<T> rows, T* previous,
                               const std::vector<bool>& counted, int threads) {
  using Path = Extrapolation::Path;
  const auto carry = rule.path == Path::straight    ? carry_on<Path::straight, T>
                     : rule.path == Path::positive  ? carry_on<Path::positive, T>
                     : rule.path == Path::geometric ? carry_on<Path::geometric, T>
                                                    : carry_on<Path::clipped_at_zero, T>;
  const auto add_gram = kernels_for<T>().add_gram;
  const std::size_t rank = rule.rank;
  const std::size_t stride = rows.stride;
  SlotTotals totals(threads, rank);
  SlotTotals grams(threads, stride * stride);
  spread_rows(rows.count, rows.count * stride < (1 << 14) ? 1 : threads,
              [&](auto slot, auto begin, auto end) {
                Matrix<T> sizes(3, stride, T{0});
                for (std::size_t i = 0; i < 2 * rank; ++i)
                  sizes(i / rank, i % rank) = static_cast<T>(rule.coefficients[i]);
                for (std::size_t first = begin, last = begin; first < end; first = last) {
                  const bool counts = counted.empty() || counted[first];
                  last = std::min<std::size_t>(end, first + kSolveChunk);
                  for (std::size_t i = first; !counted.empty() && i < last; ++i)
                    last = counted[i] == counts ? last : i;
                  std::fill_n(&sizes(2, 0), stride, T{0});
                  carry({rows[first], last - first, stride}, previous + first * stride,
                        static_cast<T>(rule.step), sizes.data());
                  if (!counts) continue;
                  double* const sums = totals.of(slot);
                  for (std::size_t r = 0; r < rank; ++r) sums[r] += sizes(2, r);
                  if (rule.path != Path::geometric)
                    add_gram(rows[first], last - first, rank, stride, grams.of(slot));
                }
              });
  if (rule.path == Path::geometric) return {totals.sum()};
  UpdateSummary summary{totals.sum(), Matrix<double>(rank, rank)};
  const std::vector<double> upper = grams.sum();
  for (std::size_t i = 0; i < rank; ++i) {
    for (std::size_t j = i; j < rank; ++j)
      summary.gram(i, j) = summary.gram(j, i) = upper[i * stride + j];
  }
  return summary;
}

double* SlotTotals::of(std::size_t slot) {
  slots_[slot].resize(count_, 0.0);
  return slots_[slot].data();
}

std::vector<double> SlotTotals::sum() const {
  std::vector<double> totals(count_);
  for (const Buffer<double>& slot : slots_) {
    for (std::size_t i = 0; i < slot.size(); ++i) totals[i] += slot[i];
  }
  return totals;
}

template <class T>
UpdateSummary apply_to_rows(const RowUpdate& rule, Rows<T> rows, const T* sums, int threads) {
  return std::visit([&](const auto& chosen) { return apply_rule(chosen, rows, sums, threads); },
                    rule);
}

template <class T>
void apply_to_band(const PosteriorStep& rule, Rows<T> means, Rows<T> variances,
                   const SliceBand& band, double* totals) {
  vectorized([=, layout = NormalEquations(rule.rank, means.stride)] {
    for (std::size_t i = 0, row = band.first_row; i < band.sums.count; ++i, ++row) {
      if (band.sums[i][layout.observations()] != kDeferred)
        rule.apply(means[row], variances[row], band.sums[i], layout, adding_to(totals));
    }
  });
}

#define MODEWEAVE_INSTANTIATE(T)                                                  \
  template UpdateSummary apply_to_rows(const RowUpdate&, Rows<T>, const T*, int); \
  template UpdateSummary extrapolate_rows(const Extrapolation&, Rows<T>, T*,      \
                                          const std::vector<bool>&, int);         \
  template void apply_to_band(const PosteriorStep&, Rows<T>, Rows<T>, const SliceBand&, double*);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
