// MTTKRP's loops over one decoded block. A factor whose row is fixed within a run is read once a
// run, and the others once a nonzero. The decoder hands over addresses rather than indices, since
// it computes them many at a time.
#pragma once

#include "backends/cpu/simd/panel.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

enum class Form {
  gather,   // The output row is fixed within a run.
  scatter,  // It changes within a run.
  flat,     // There are no runs, but the output row often repeats.
  reuse,    // As gather, from the sums that gather stored.
};

template <class T>
struct RunWork {
  // The rows to read: `per_nonzero` arrays from the front, and `per_run` from the back.
  alignas(64) const T* in[kMaxOrder][kBlockRoom];
  alignas(64) T* out[kBlockRoom];
  alignas(64) T values[kBlockRoom];
  alignas(64) std::uint32_t starts[kBlockRoom];  // One a run, and then the end.
  Form form;
  bool one_value;  // All values are values[0].
  std::size_t runs;
  std::size_t nonzeros;
  std::size_t per_nonzero;
  std::size_t per_run;
  std::size_t stride;
  T* sums;  // One row a run, or null.

  // Moves every address on to a later panel.
  void advance(std::size_t items) {
    const auto shift = [items](auto* addresses, std::size_t count) {
      for (std::size_t i = 0; i < count; ++i) addresses[i] += items;
    };
    for (std::size_t m = 0; m < per_nonzero; ++m) shift(in[m], nonzeros);
    for (std::size_t m = 0; m < per_run; ++m) shift(in[kMaxOrder - 1 - m], runs);
    shift(out, form == Form::scatter || form == Form::flat ? nonzeros : runs);
    if (sums != nullptr) sums += items;
  }
};

// Stands for a count of per-nonzero factors that is known only at run time.
inline constexpr std::size_t kAnyCount = kMaxOrder;

template <class T, std::size_t Lines>
[[gnu::always_inline]] inline Panel<T, Lines> times_run_rows(Panel<T, Lines> product,
                                                             const RunWork<T>& work,
                                                             std::size_t count, std::size_t run) {
#pragma GCC unroll 1
  for (std::size_t m = 0; m < count; ++m) {
    product = product * Panel<T, Lines>::load(work.in[kMaxOrder - 1 - m][run]);
  }
  return product;
}

// Nonzero i's value, unless all are the same, times its rows.
template <class T, std::size_t Lines, std::size_t Count, bool OneValue>
[[gnu::always_inline]] inline Panel<T, Lines> term(const RunWork<T>& work, std::size_t count,
                                                   std::size_t i) {
  using Row = Panel<T, Lines>;
  Row product = Row::filled(OneValue ? T{1} : work.values[i]);
  if constexpr (Count == kAnyCount) {
#pragma GCC unroll 1
    for (std::size_t m = 0; m < count; ++m) product = product * Row::load(work.in[m][i]);
  } else {
    for (std::size_t m = 0; m != Count; ++m) product = product * Row::load(work.in[m][i]);
  }
  return product;
}

template <class T, std::size_t Lines, std::size_t Count, bool OneValue>
[[gnu::noinline]] void gather_runs(const RunWork<T>& work) {
  using Row = Panel<T, Lines>;
  const std::size_t per_nonzero = work.per_nonzero;
  const std::size_t per_run = work.per_run;
  const Row only_value = Row::filled(work.values[0]);
  T* const sums = work.sums;
  for (std::size_t run = 0, runs = work.runs, i = 0; run < runs; ++run) {
    const std::size_t end = work.starts[run + 1];
    Row sum = Row::filled(0);
    Row other_sum = sum;
    do {
      const Row next = sum + term<T, Lines, Count, OneValue>(work, per_nonzero, i);
      if constexpr (Row::kVectors == 1) {
        // Two sums take turns, so that no addition waits for the one before.
        sum = other_sum;
        other_sum = next;
      } else {
        sum = next;
      }
    } while (++i < end);
    if constexpr (Row::kVectors == 1) sum = sum + other_sum;
    if constexpr (OneValue) sum = sum * only_value;
    if (sums != nullptr) sum.store(sums + run * work.stride);
    T* const out = work.out[run];
    (Row::load(out) + times_run_rows(sum, work, per_run, run)).store(out);
  }
}

template <class T, std::size_t Lines, std::size_t Count, bool OneValue>
[[gnu::noinline]] void scatter_runs(const RunWork<T>& work) {
  using Row = Panel<T, Lines>;
  const std::size_t per_nonzero = work.per_nonzero;
  const std::size_t per_run = work.per_run;
  const Row only_value = Row::filled(OneValue ? work.values[0] : T{1});
  for (std::size_t run = 0, runs = work.runs, i = 0; run < runs; ++run) {
    const std::size_t end = work.starts[run + 1];
    const Row shared = times_run_rows(only_value, work, per_run, run);
    do {
      T* const out = work.out[i];
      (Row::load(out) + term<T, Lines, Count, OneValue>(work, per_nonzero, i) * shared).store(out);
    } while (++i < end);
  }
}

// A repeated row stays in registers, with no branch, and is not read back from the last store.
template <class T, std::size_t Lines, std::size_t Count, bool OneValue>
[[gnu::noinline]] void flat_sums(const RunWork<T>& work) {
  using Row = Panel<T, Lines>;
  alignas(64) static constexpr T kZeros[Lines * kLineItems<T>] = {};
  alignas(64) const T* sources[kBlockRoom];
  alignas(64) T keeps[kBlockRoom];
  const std::size_t count = work.nonzeros;
  sources[0] = work.out[0];
  keeps[0] = 0;
  for (std::size_t i = 1; i < count; ++i) {
    const bool repeats = work.out[i] == work.out[i - 1];
    sources[i] = repeats ? kZeros : work.out[i];
    keeps[i] = repeats ? 1 : 0;
  }
  const std::size_t per_nonzero = work.per_nonzero;
  const Row only_value = Row::filled(OneValue ? work.values[0] : T{1});
  Row sum = Row::filled(0);
  for (std::size_t i = 0; i < count; ++i) {
    sum = sum * Row::filled(keeps[i]) +
          (term<T, Lines, Count, OneValue>(work, per_nonzero, i) * only_value +
           Row::load(sources[i]));
    sum.store(work.out[i]);
  }
}

template <class T, std::size_t Lines>
[[gnu::noinline]] void reuse_runs(const RunWork<T>& work) {
  using Row = Panel<T, Lines>;
  const std::size_t per_run = work.per_run;
  const std::size_t stride = work.stride;
  const T* sum = work.sums;
  for (std::size_t run = 0, runs = work.runs; run < runs; ++run, sum += stride) {
    T* const out = work.out[run];
    (Row::load(out) + times_run_rows(Row::load(sum), work, per_run, run)).store(out);
  }
}

template <class T, std::size_t Lines, std::size_t Count = 0>
void run_panel(const RunWork<T>& work) {
  if constexpr (Count < kAnyCount) {
    if (work.per_nonzero != Count)
      return run_panel<T, Lines, (Count < 3 ? Count + 1 : kAnyCount)>(work);
  }
  if (work.form == Form::scatter) {
    (work.one_value ? scatter_runs<T, Lines, Count, true>
                    : scatter_runs<T, Lines, Count, false>)(work);
  } else if constexpr (Count == 0) {
    reuse_runs<T, Lines>(work);
  } else if (work.form == Form::flat) {
    (work.one_value ? flat_sums<T, Lines, Count, true> : flat_sums<T, Lines, Count, false>)(work);
  } else {
    (work.one_value ? gather_runs<T, Lines, Count, true>
                    : gather_runs<T, Lines, Count, false>)(work);
  }
}

template <class T>
void run_loops(RunWork<T>& work) {
  for_each_panel<T, kWidestPanel>(0, work.stride, [&]<std::size_t Lines>(std::size_t column) {
    run_panel<T, Lines>(work);
    if (column + Lines * kLineItems<T> < work.stride) work.advance(Lines * kLineItems<T>);
  });
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
