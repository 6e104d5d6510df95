// MTTKRP's loops over decoded nonzeros. A matrix whose row is fixed within a run is read once a
// run, and the others once a nonzero.
#pragma once

#include "cpu/simd/panel.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

template <class T>
struct RowPicks {
  const T* matrix;
  const Index* rows;
};

template <class T>
struct RunWork {
  std::size_t stride;
  std::size_t runs;
  const std::uint32_t* starts;  // One a run, and then the end.
  const T* values;
  RowPicks<T> per_nonzero[kMaxOrder];
  std::size_t per_nonzero_count;
  RowPicks<T> per_run[kMaxOrder];
  std::size_t per_run_count;
  T* out;
  const Index* out_rows;
  T* sums;  // One row a run.
};

// Stands for a count of matrices that is known only at run time.
inline constexpr std::size_t kAnyCount = kMaxOrder;
inline constexpr std::size_t kWidestPanel = kLineVectors <= 2 ? 4 : 2;

// A private copy of some picks, which the compiler can keep in registers across the stores.
template <class T, std::size_t Lines, std::size_t Count>
class PickedRows {
 public:
  using Row = Panel<T, Lines>;

  PickedRows(const RowPicks<T>* picks, std::size_t count, std::size_t stride, std::size_t column)
      : count_(count), stride_(stride) {
    for (std::size_t m = 0; m < size(); ++m) picks_[m] = {picks[m].matrix + column, picks[m].rows};
  }
  [[nodiscard]] std::size_t size() const { return Count == kAnyCount ? count_ : Count; }
  [[nodiscard, gnu::always_inline]] Row row(std::size_t m, std::size_t i) const {
    return Row::load(picks_[m].matrix + picks_[m].rows[i] * stride_);
  }
  [[nodiscard, gnu::always_inline]] Row times(Row product, std::size_t i,
                                              std::size_t from = 0) const {
    for (std::size_t m = from; m < size(); ++m) product = product * row(m, i);
    return product;
  }

 private:
  RowPicks<T> picks_[Count == 0 ? 1 : Count]{};
  std::size_t count_;
  std::size_t stride_;
};

// For an output row that is fixed within a run. Either of `out` and `sums` may be null.
template <class T, std::size_t Lines, std::size_t Count>
[[gnu::noinline]] void gather_runs(const RunWork<T>& work, std::size_t column) {
  using Row = Panel<T, Lines>;
  const std::size_t stride = work.stride;
  const PickedRows<T, Lines, Count> inner(work.per_nonzero, work.per_nonzero_count, stride, column);
  const PickedRows<T, Lines, kAnyCount> outer(work.per_run, work.per_run_count, stride, column);
  const T* const values = work.values;
  for (std::size_t run = 0, i = 0; run < work.runs; ++run) {
    const std::size_t end = work.starts[run + 1];
    Row sum = Row::filled(0);
    Row other_sum = sum;
    do {
      const Row next = sum.plus_product(inner.times(Row::filled(values[i]), i, 1), inner.row(0, i));
      if constexpr (Row::kVectors <= 2) {
        // Two sums take turns, so that no addition waits for the one before.
        sum = other_sum;
        other_sum = next;
      } else {
        sum = next;
      }
    } while (++i < end);
    if constexpr (Row::kVectors <= 2) sum = sum + other_sum;
    if (work.sums != nullptr) sum.store(work.sums + run * stride + column);
    if (work.out == nullptr) continue;
    T* const out = work.out + work.out_rows[run] * stride + column;
    (Row::load(out) + outer.times(sum, run)).store(out);
  }
}

// For an output row that changes within a run.
template <class T, std::size_t Lines, std::size_t Count>
[[gnu::noinline]] void scatter_runs(const RunWork<T>& work, std::size_t column) {
  using Row = Panel<T, Lines>;
  const std::size_t stride = work.stride;
  const PickedRows<T, Lines, Count> inner(work.per_nonzero, work.per_nonzero_count, stride, column);
  const PickedRows<T, Lines, kAnyCount> outer(work.per_run, work.per_run_count, stride, column);
  const T* const values = work.values;
  const Index* const out_rows = work.out_rows;
  T* const first_out = work.out + column;
  for (std::size_t run = 0, i = 0; run < work.runs; ++run) {
    const std::size_t end = work.starts[run + 1];
    const Row shared = outer.times(Row::filled(1), run);
    do {
      T* const out = first_out + out_rows[i] * stride;
      Row::load(out).plus_product(inner.times(Row::filled(values[i]), i), shared).store(out);
    } while (++i < end);
  }
}

// As gather_runs, from the sums that it stored.
template <class T, std::size_t Lines, std::size_t Count>
[[gnu::noinline]] void reuse_runs(const RunWork<T>& work, std::size_t column) {
  using Row = Panel<T, Lines>;
  const std::size_t stride = work.stride;
  const PickedRows<T, Lines, Count> outer(work.per_run, work.per_run_count, stride, column);
  const T* const sums = work.sums + column;
  const Index* const out_rows = work.out_rows;
  T* const first_out = work.out + column;
  for (std::size_t run = 0, runs = work.runs; run < runs; ++run) {
    T* const out = first_out + out_rows[run] * stride;
    (Row::load(out) + outer.times(Row::load(sums + run * stride), run)).store(out);
  }
}

// Calls body.operator()<Lines, Count>(column) for each panel of a row.
template <class T, class Body>
void for_each_loop(std::size_t stride, std::size_t count, const Body& body) {
  for_each_panel<T, kWidestPanel>(0, stride, [&]<std::size_t Lines>(std::size_t column) {
    switch (count) {
      case 0:
        return body.template operator()<Lines, 0>(column);
      case 1:
        return body.template operator()<Lines, 1>(column);
      case 2:
        return body.template operator()<Lines, 2>(column);
      case 3:
        return body.template operator()<Lines, 3>(column);
      default:
        return body.template operator()<Lines, kAnyCount>(column);
    }
  });
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
