// Decodes each block just as far as its cheapest loop needs, and runs that loop.
#pragma once

#include "cpu/kernel_table.hpp"
#include "cpu/simd/run_loops.hpp"
#include "sparse/block_reader.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// How many leading levels a block's runs share.
struct Split {
  std::size_t levels = 0;
  Runs runs;
};

// Costs are in cache lines read. Sharing a level saves its row on each nonzero, but each run ends
// in a mispredicted branch.
inline Split cheapest_split(const BlockReader& block, std::size_t order, std::size_t lines) {
  constexpr std::size_t kRunEnd = 8;
  Split best;
  std::size_t best_cost = block.count() * order * lines;
  Split next;
  while (next.levels + 1 < order) {
    next.runs.split_by(block, next.levels++);
    const std::size_t cost = block.count() * (order - next.levels) * lines +
                             next.runs.count * (next.levels * lines + kRunEnd);
    if (cost < best_cost) {
      best_cost = cost;
      best = next;
    }
  }
  return best;
}

template <class T>
void accumulate_block(const MttkrpPass<T>& pass, std::size_t number, T* out, Index first_row) {
  const BlockReader block(pass.stream + pass.offsets[number], pass.order);
  Split split;
  if (pass.run_sums == RunSums::none) {
    split = cheapest_split(block, pass.order, pass.stride / kLineItems<T>);
  } else {
    while (split.levels < pass.run_levels) split.runs.split_by(block, split.levels++);
  }
  const bool reuse = pass.run_sums == RunSums::reuse;
  const bool target_per_run = pass.target < split.levels;

  alignas(64) Index rows[kMaxOrder][kBlockRoom];
  alignas(64) std::uint32_t starts[kBlockRoom];
  alignas(64) T values[kBlockRoom];
  RunWork<T> work;
  work.stride = pass.stride;
  work.runs = split.runs.count;
  work.starts = starts;
  work.values = values;
  work.per_nonzero_count = work.per_run_count = 0;
  work.out = out;
  work.out_rows = rows[pass.target];
  work.sums = pass.run_sums == RunSums::none
                  ? nullptr
                  : pass.sums + pass.runs_before_block[number] * pass.stride;
  for (std::size_t l = 0; l < split.levels; ++l) {
    block.run_indices(l, split.runs.starts, work.runs, rows[l]);
    if (l != pass.target) work.per_run[work.per_run_count++] = {pass.factors[l], rows[l]};
  }
  for (std::size_t l = split.levels; !reuse && l < pass.order; ++l) {
    block.indices(l, rows[l]);
    if (l != pass.target) work.per_nonzero[work.per_nonzero_count++] = {pass.factors[l], rows[l]};
  }
  const std::size_t outputs = target_per_run ? work.runs : block.count();
  for (std::size_t i = 0; first_row != 0 && i < outputs; ++i) rows[pass.target][i] -= first_row;

  if (reuse) {
    return for_each_loop<T>(pass.stride, work.per_run_count,
                            [&]<std::size_t Lines, std::size_t Count>(std::size_t column) {
                              reuse_runs<T, Lines, Count>(work, column);
                            });
  }
  block.values(pass.scale, values);
  if (work.runs > 1) list_set_bits(split.runs.starts, block.count(), starts);
  starts[work.runs] = static_cast<std::uint32_t>(block.count());
  for_each_loop<T>(pass.stride, work.per_nonzero_count,
                   [&]<std::size_t Lines, std::size_t Count>(std::size_t column) {
                     if constexpr (Count > 0) {
                       if (target_per_run) return gather_runs<T, Lines, Count>(work, column);
                     }
                     scatter_runs<T, Lines, Count>(work, column);
                   });
}

template <class T>
void accumulate(const MttkrpPass<T>& pass, const std::size_t* blocks, std::size_t count, T* out,
                Index first_row) {
  for (std::size_t b = 0; b < count; ++b) accumulate_block(pass, blocks[b], out, first_row);
}

template <class T>
void sum_fibers(const std::uint32_t* starts, std::size_t fibers, const T* values, const Index* rows,
                const T* matrix, std::size_t stride, T* sums) {
  const RunWork<T> work{stride, fibers,  starts,  values, {{matrix, rows}}, 1, {},
                        0,      nullptr, nullptr, sums};
  for_each_panel<T, kWidestPanel>(0, stride, [&]<std::size_t Lines>(std::size_t column) {
    gather_runs<T, Lines, 1>(work, column);
  });
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
