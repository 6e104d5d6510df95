// What the baseline formats share: the engine's radix sort, allocator, threads and vector rows.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/cpu/simd/panel.hpp"
#include "core/errors.hpp"
#include "sparse/padded_rows.hpp"
#include "sparse/radix_sort.hpp"

namespace modeweave::bench {

using namespace detail;

inline constexpr std::size_t kRank = 16;
using Row = Panel<double, kRank / kLineItems<double>>;
using Rows = std::vector<Buffer<double>>;  // One matrix a mode, of kRank columns.
using Records = Buffer<Record<1>>;
using Sorted = std::span<const Record<1>>;

struct Input {
  Shape shape;
  Matrix<std::int32_t> coords;  // One row a mode.
  std::vector<double> values;
  int threads;
};

// Each part of a TTV's result is one task's, and they are never joined.
struct TtvPart {
  std::vector<Index> indices;
  std::vector<std::uint8_t> offsets;
  std::vector<double> values;
};
using TtvResult = std::vector<TtvPart>;

class Format {
 public:
  virtual ~Format() = default;
  // Includes whatever the format must prepare for this mode.
  [[nodiscard]] virtual TtvResult ttv(const double* vector, std::size_t mode) const = 0;
  // Not timed.
  virtual void prepare_mttkrp() {}
  virtual void mttkrp(const Rows& factors, std::size_t mode, double* out) = 0;
};

std::unique_ptr<Format> make_coo(const Input& input);
std::unique_ptr<Format> make_tiled_coo(const Bitif& tensor, const Rows& factors, int threads);
std::unique_ptr<Format> make_csf(const Input& input);
std::unique_ptr<Format> make_hicoo(const Input& input);

// Says which bits of a 64-bit key each mode's index is spread over.
struct KeyMasks {
  std::uint64_t of[kMaxOrder] = {};
  unsigned used = 0;

  void add(std::size_t mode, unsigned bits) {
    if (used + bits > 63) refuse("the baselines need the indices of a cell to fit 63 bits");
    of[mode] |= ((std::uint64_t{1} << bits) - 1) << used;
    used += bits;
  }
  [[nodiscard]] Index get(std::uint64_t key, std::size_t mode) const {
    return static_cast<Index>(gather_bits(key, of[mode]));
  }
  [[nodiscard]] std::uint64_t place(std::uint64_t index, std::size_t mode) const {
#ifdef __BMI2__
    return _pdep_u64(index, of[mode]);
#else
    std::uint64_t key = 0;
    for (std::uint64_t mask = of[mode]; mask != 0; mask &= mask - 1, index >>= 1)
      key |= mask & -mask & -(index & 1);
    return key;
#endif
  }
};

inline KeyMasks lexicographic_masks(const Shape& shape, const ModeOrder& slowest_first) {
  KeyMasks masks;
  for (std::size_t i = shape.size(); i-- > 0;)
    masks.add(slowest_first[i], bits_for(shape[slowest_first[i]]));
  return masks;
}

inline void sort(Records& records, int threads) {
  radix_sort<1>(records, Records(records.size()).data(), threads);
}

inline Records sorted_records(const Input& input, const KeyMasks& masks) {
  Records records(input.values.size());
  parallel_chunks(records.size(), 1024, input.threads, [&](auto, auto begin, auto end) {
    for (std::size_t i = begin; i < end; ++i) records[i] = {{0}, input.values[i]};
    for (std::size_t m = 0; m < input.shape.size(); ++m) {
      const KeyMasks local = masks;
      const std::int32_t* indices = &input.coords(m, 0);
      for (std::size_t i = begin; i < end; ++i)
        records[i].key[0] |= local.place(static_cast<Index>(indices[i]), m);
    }
  });
  sort(records, input.threads);
  return records;
}

// Makes parts in parallel, from ranges that keep keys together which agree above `low_bits`.
template <class Make>
auto make_parts(Sorted records, unsigned low_bits, int threads, const Make& make) {
  std::vector<Sorted> ranges;
  while (!records.empty()) {
    std::size_t size = std::min<std::size_t>(16384, records.size());
    while (size < records.size() &&
           (records[size].key[0] ^ records[size - 1].key[0]) >> low_bits == 0)
      ++size;
    ranges.push_back(records.first(size));
    records = records.subspan(size);
  }
  std::vector<decltype(make(records))> parts(ranges.size());
  parallel_for(parts.size(), threads, [&](auto part, auto) { parts[part] = make(ranges[part]); });
  return parts;
}

// Calls emit(key, sum) for each fiber, where the fiber's own mode has the lowest `bits` bits.
template <class Emit>
void sum_fibers(Sorted records, unsigned bits, const double* vector, const Emit& emit) {
  for (std::size_t i = 0; i < records.size();) {
    const std::uint64_t key = records[i].key[0];
    double sum = 0;
    for (; i < records.size() && (records[i].key[0] ^ key) >> bits == 0; ++i) {
      sum += records[i].value * vector[records[i].key[0] & ((std::uint64_t{1} << bits) - 1)];
    }
    emit(key, sum);
  }
}

// Gives each thread but the first its own copy of the output, and adds them up.
class PrivateOutputs {
 public:
  void run(std::size_t rows, std::size_t tasks, int threads, double* out,
           const std::function<void(std::size_t task, double* out)>& body) {
    const std::size_t size = rows * kRank;
    const auto team = static_cast<std::size_t>(threads);
    if (copies_.size() < (team - 1) * size) copies_ = make_row_store<double>((team - 1) * size);
    const auto output = [&](std::size_t worker) {
      return worker == 0 ? out : &copies_[(worker - 1) * size];
    };
    parallel_for(team, threads, [&](auto worker, auto) {
      std::fill_n(output(worker), size, 0.0);
      for (std::size_t t = tasks * worker / team; t < tasks * (worker + 1) / team; ++t)
        body(t, output(worker));
    });
    parallel_chunks(team > 1 ? size : 0, 4096, threads, [&](auto, auto begin, auto end) {
      for (std::size_t worker = 1; worker < team; ++worker) {
        std::transform(out + begin, out + end, output(worker) + begin, out + begin, std::plus{});
      }
    });
  }

 private:
  Buffer<double> copies_;
};

// Calls body.operator()<Order>() with the order as a constant.
template <std::size_t Order = 2, class Body>
void with_order(std::size_t order, const Body& body) {
  if (order == Order) return body.template operator()<Order>();
  if constexpr (Order < kMaxOrder) with_order<Order + 1>(order, body);
}

}  // namespace modeweave::bench
