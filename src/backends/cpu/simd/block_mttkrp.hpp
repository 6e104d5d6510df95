// Decodes each block just as far as its cheapest loop needs, and runs that loop.
#pragma once

#include "backends/cpu/kernel_table.hpp"
#include "backends/cpu/simd/model_values.hpp"
#include "backends/cpu/simd/run_loops.hpp"
#include "sparse/block_reader.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// How many leading levels a block's runs share.
struct Split {
  std::size_t levels = 0;
  Runs runs;
};

// Costs are in cache lines read. Sharing a level saves its row on each nonzero, but each run ends
// in a mispredicted branch. So a block of short runs shares none, and gets a flat loop.
inline Split cheapest_split(const BlockReader& block, std::size_t order, std::size_t lines) {
  constexpr std::size_t kRunEnd = 16;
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
void divide_by_model(const MttkrpPass<T>& pass, std::size_t number, std::size_t count, T* values) {
  alignas(64) T model[kBlockRoom];
  model_values(pass.stream + pass.offsets[number], pass.order, pass.factors, pass.stride, model);
  for (std::size_t i = 0; i < count; ++i) values[i] /= model[i] + kLeastModelValue<T>;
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
  const std::size_t runs = split.runs.count;
  RunWork<T> work;
  work.form = pass.run_sums == RunSums::reuse ? Form::reuse
              : pass.target < split.levels    ? Form::gather
                                              : Form::scatter;
  if (split.levels == 0 && pass.order > 1 &&
      3U * block.level(pass.target).changes < 2 * block.count())
    work.form = Form::flat;
  work.runs = runs;
  work.nonzeros = block.count();
  work.per_run = work.per_nonzero = 0;
  work.stride = pass.stride;
  work.sums = pass.run_sums == RunSums::none
                  ? nullptr
                  : pass.sums + pass.runs_before_block[number] * pass.stride;

  const auto row_bytes = static_cast<Index>(pass.stride * sizeof(T));
  const std::size_t decoded_levels = work.form == Form::reuse ? split.levels : pass.order;
  for (std::size_t l = 0; l < decoded_levels; ++l) {
    const bool per_run = l < split.levels;
    const std::size_t count = per_run ? runs : work.nonzeros;
    alignas(64) Index rows[kBlockRoom];
    if (per_run) {
      block.run_indices(l, split.runs.starts, runs, rows);
    } else {
      block.indices(l, rows);
    }
    if (l == pass.target) {
      const auto row_zero =
          reinterpret_cast<std::uintptr_t>(out) - std::size_t{first_row} * row_bytes;
      row_addresses(rows, count, row_zero, row_bytes, work.out);
    } else {
      const T** addresses = work.in[per_run ? kMaxOrder - 1 - work.per_run++ : work.per_nonzero++];
      row_addresses(rows, count, reinterpret_cast<std::uintptr_t>(pass.factors[l]), row_bytes,
                    addresses);
    }
  }
  work.one_value = block.has_one_value() && !pass.ratios;
  if (work.form != Form::reuse) {
    if (work.one_value) {
      work.values[0] = static_cast<T>(block.header().value_base * pass.scale);
    } else {
      block.values(pass.scale, work.values);
    }
    if (pass.ratios) divide_by_model(pass, number, work.nonzeros, work.values);
    if (runs > 1) list_set_bits(split.runs.starts, work.nonzeros, work.starts);
    work.starts[runs] = static_cast<std::uint32_t>(work.nonzeros);
  }
  run_loops(work);
}

template <class T>
void accumulate(const MttkrpPass<T>& pass, const std::size_t* blocks, std::size_t count, T* out,
                Index first_row) {
  for (std::size_t b = 0; b < count; ++b) {
    // The schedule jumps about the stream, so the hardware cannot foresee the next block.
    const std::uint64_t* next = pass.offsets + blocks[b + 1 < count ? b + 1 : b];
    for (std::uint64_t at = next[0]; at < next[1]; at += kCacheLine)
      __builtin_prefetch(pass.stream + at, 0, 2);
    accumulate_block(pass, blocks[b], out, first_row);
  }
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
