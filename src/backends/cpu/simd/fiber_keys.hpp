// Decodes a block into its fibers' keys.
#pragma once

#include "backends/cpu/fibers/kernels.hpp"
#include "sparse/block_reader.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

inline void weigh(const double* values, const Index* rows, const double* weights, std::size_t count,
                  double* out) {
  using Pair [[gnu::vector_size(16)]] = double;
  std::size_t i = 0;
#pragma GCC unroll 4
  for (; i + 2 <= count; i += 2) {
    std::uint64_t both = 0;
    Pair products;
    std::memcpy(&both, rows + i, sizeof both);
    std::memcpy(&products, values + i, sizeof products);
    products *= Pair{weights[static_cast<Index>(both)], weights[both >> 32]};
    std::memcpy(out + i, &products, sizeof products);
  }
  if (i < count) out[i] = values[i] * weights[rows[i]];
}

inline void load_word(const BlockReader& block, const FiberKey& key, std::size_t word,
                      std::uint32_t* __restrict out) {
  const std::size_t count = round_up(block.count(), 16);
  std::uint32_t base = 0;
  const FiberKey::Field* varying[kMaxOrder];
  std::size_t varied = 0;
  for (const FiberKey::Field* field = key.fields; field != key.fields + key.size; ++field) {
    if (field->word != word) continue;
    const LevelHeader& level = block.level(field->level);
    base += ((level.changes == 0 ? level.first : 0) - field->first_row) << field->shift;
    if (level.changes != 0) varying[varied++] = field;
  }
  for (std::size_t i = 0; varied == 0 && i < count; ++i) out[i] = base;
  for (std::size_t n = 0; n < varied; ++n) {
    alignas(64) Index rows[kBlockRoom];
    block.indices(varying[n]->level, rows);
    const unsigned shift = varying[n]->shift;
    for (std::size_t i = 0; i < count; ++i) out[i] = (n == 0 ? base : out[i]) + (rows[i] << shift);
  }
}

inline std::size_t load_fibers(const std::byte* data, const FiberSource& source,
                               const FiberKey& key, const Columns& out, std::size_t at) {
  const BlockReader block(data, source.order);
  const std::size_t count = block.count();
  for (std::size_t word = 0; word < key.words; ++word)
    load_word(block, key, word, out.words[word] + at);
  if (source.payload == Payload::none) return count;
  double* const values = out.values + at;
  block.values(1.0, values);
  for (std::size_t l = 0; l < source.order; ++l) {
    if (!source.is_summed[l]) continue;
    if (source.payload == Payload::cell) {
      block.indices(l, out.words[key.words] + at);
    } else if (block.level(l).changes == 0) {
      const double weight = source.weights[l][block.level(l).first];
      for (std::size_t i = 0; i < count; ++i) values[i] *= weight;
    } else {
      alignas(64) Index rows[kBlockRoom];
      block.indices(l, rows);
      weigh(values, rows, source.weights[l], count, values);
    }
  }
  return count;
}

// The leading levels that are constant come from the header, and only the next one is decoded.
inline Reach reach_of(const std::byte* data, std::size_t order, const FiberKey& key,
                      unsigned precision) {
  const BlockReader block(data, order);
  std::uint32_t prefix = 0;
  for (std::size_t n = 0; n < key.size && key.fields[n].word == 0; ++n) {
    const FiberKey::Field& field = key.fields[n];
    if (field.shift + field.bits <= precision) break;
    alignas(64) Index rows[kBlockRoom];
    const std::size_t count = block.distinct_indices(field.level, rows);
    const auto key_at = [&](Index row) {
      return prefix + ((row - field.first_row) << field.shift);
    };
    Index low = rows[0];
    Index high = low;
    for (std::size_t i = 0; i < count; ++i) {
      low = rows[i] < low ? rows[i] : low;
      high = rows[i] > high ? rows[i] : high;
    }
    if (low != high || n + 1 == key.size || key.fields[n + 1].word != 0)
      return {key_at(low), key_at(high) + ((1U << field.shift) - 1), key_at(rows[count / 2])};
    prefix = key_at(low);
  }
  return {prefix, prefix, prefix};
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
