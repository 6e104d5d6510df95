// The inner loops of TTV and TTM, which are compiled once for each instruction set.
#pragma once

#include "sparse/block.hpp"

namespace modeweave::detail {

// A fiber's key holds its rows in the levels that are kept, each counted from its stripe's start.
// It has words of 32 bits, since vectors multiply those. Word 0 has the leading levels.
struct FiberKey {
  struct Field {
    std::size_t level;
    std::size_t word;
    unsigned shift;
    unsigned bits;
    Index first_row;
  };

  Field fields[kMaxOrder];
  std::size_t size;
  std::size_t words;
  std::uint64_t end;  // Word 0 is always below this.
};

// Nonzeros as columns: the key's words, perhaps one more word, and perhaps the values.
struct Columns {
  std::uint32_t* words[kMaxOrder];
  std::size_t width;
  double* values;
};

// What is read of each nonzero besides its key.
enum class Payload {
  none,
  product,  // Its value times the weights of its rows.
  cell,     // Its row in the one level that is summed, and its value.
};

struct FiberSource {
  std::size_t order;
  Payload payload;
  bool is_summed[kMaxOrder];
  const double* weights[kMaxOrder];  // By level and row.
};

// Bounds on a block's word 0, and a value that is typical of it.
struct Reach {
  std::uint32_t low;
  std::uint32_t high;
  std::uint32_t sample;
};

// Finds each key's first nonzero. Every array needs kBlockRoom items to spare.
struct HashGroupBy {
  const std::uint32_t* const* words;
  std::size_t width;
  std::size_t count;
  std::uint64_t range;  // Of the keys, if they are one word.
  void* table;          // Of 2^table_bits slots, of two bytes if count allows, and else of four.
  unsigned table_bits;
  std::uint8_t* is_first;  // A bit a nonzero.
  std::uint32_t* repeats;  // The other nonzeros, in order within each key,
  std::uint32_t* firsts;   // and the first that has the same key.
  std::uint32_t* undecided;
};

inline constexpr std::size_t kMostShortSlots = 1 << 16;
// Adding never gives a negative zero, if no term is one.
inline constexpr double kNoSum = -0.0;

struct FiberKernels {
  // Puts a block's nonzeros at `at`, and returns how many. The columns need kBlockRoom items more.
  std::size_t (*load)(const std::byte* block, const FiberSource& source, const FiberKey& key,
                      const Columns& out, std::size_t at);
  // The bits below `precision` may be bounded loosely.
  Reach (*reach)(const std::byte* block, std::size_t order, const FiberKey& key,
                 unsigned precision);
  // Returns the number of repeats.
  std::size_t (*group_by_hash)(const HashGroupBy& grouping);
  // Moves the marked items to the front of `out`, which may be `items`.
  void (*keep_words)(const std::uint32_t* items, const std::uint8_t* marks, std::size_t count,
                     std::uint32_t* out);
  void (*keep_values)(const double* items, const std::uint8_t* marks, std::size_t count,
                      double* out);
  // Lists the sums that are not kNoSum, with `first_key` added to their places, and resets them.
  std::size_t (*take_sums)(double* sums, std::size_t count, std::uint32_t first_key,
                           std::uint32_t* keys, double* out);
  // out[i] = values[i] * weights[rows[i]], and `out` may be `values`.
  void (*weigh)(const double* values, const Index* rows, const double* weights, std::size_t count,
                double* out);
};

const FiberKernels& fiber_kernels();

}  // namespace modeweave::detail
