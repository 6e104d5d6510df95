#include "sparse/cell_sums.hpp"

#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/random.hpp"
#include "sparse/build.hpp"

namespace modeweave::detail {

CellSums::CellSums(std::size_t order, bool averages) : order_(order), averages_(averages) {
  check_order(order);
}

std::uint32_t CellSums::hash_of(const Index* key) const {
  std::uint64_t hash = 0;
  for (std::size_t mode = 0; mode < order_; ++mode) hash = mix(hash + key[mode]);
  return static_cast<std::uint32_t>(hash >> 32);
}

std::size_t CellSums::cell_bytes() const {
  return order_ * sizeof(Index) + (averages_ ? sizeof(Mean) : sizeof(double));
}

std::size_t CellSums::append(const Index* key) {
  if (keys_.size() + order_ > keys_.capacity())
    require_memory(static_cast<double>(2 * size * cell_bytes()),
                   concat("its first ", size, " cells"));
  for (std::size_t mode = 0; mode < order_; ++mode) keys_.push_back(key[mode]);
  return size++;
}

std::size_t CellSums::find_or_append(const Index* key, std::uint32_t hash) {
  const std::size_t place = index_.find_or_add(hash, [&](std::size_t known) {
    return std::equal(key, key + order_, &keys_[known * order_]);
  });
  return place < size ? place : append(key);
}

void CellSums::add_at(std::size_t place, double value) {
  if (averages_) return add_at(place, Mean{value, 1});
  if (place == sums_.size()) return sums_.push_back(value);
  sums_[place] += value;
}

void CellSums::add_at(std::size_t place, const Mean& more) {
  if (place == means_.size()) return means_.push_back(more);
  means_[place] = {means_[place].sum + more.sum, means_[place].count + more.count};
}

void CellSums::sample(std::uint32_t hash) {
  constexpr std::size_t kOneIn = 256;
  constexpr std::size_t kFewEntries = 1 << 16;
  if (hash % kOneIn == 0) {
    index_.reserve(1, 0, "cells");
    index_.find_or_add(hash, [](std::size_t /*known*/) { return true; });
  }
  if (2 * size > 3 * kOneIn * index_.size() + kFewEntries) merge_repeats();
}

void CellSums::store_ones() {
  if (!averages_) sums_.resize(size, 1.0);
}

void CellSums::merge_repeats() {
  store_ones();
  const Buffer<Index> keys = std::exchange(keys_, {});
  const Buffer<double> sums = std::exchange(sums_, {});
  const Buffer<Mean> means = std::exchange(means_, {});
  index_.clear();
  merges_ = true;
  for (std::size_t entry = 0, entries = std::exchange(size, 0); entry < entries; ++entry) {
    const Index* const key = &keys[entry * order_];
    index_.reserve(kGroup, cell_bytes(), "cells");
    const std::size_t place = find_or_append(key, hash_of(key));
    averages_ ? add_at(place, means[entry]) : add_at(place, sums[entry]);
  }
}

void CellSums::add(const std::vector<std::span<const std::int32_t>>& codes,
                   std::span<const double> values) {
  const std::size_t entries = codes.at(0).size();
  const auto is_whole = [&](const auto& column) { return column.size() == entries; };
  if (codes.size() != order_ || !std::ranges::all_of(codes, is_whole) ||
      !(values.empty() || is_whole(values))) {
    refuse("the codes and values differ in number");
  }
  if (!values.empty()) store_ones();
  Index keys[kGroup][kMaxOrder];
  std::uint32_t hashes[kGroup];
  for (std::size_t first = 0; first < entries; first += kGroup) {
    const std::size_t count = std::min(kGroup, entries - first);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t mode = 0; mode < order_; ++mode)
        keys[i][mode] = static_cast<Index>(codes[mode][first + i]);
      hashes[i] = hash_of(keys[i]);
    }
    if (merges_) {
      index_.reserve(count, cell_bytes(), "cells");
      prefetch({hashes, count});
    }
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t place = merges_ ? find_or_append(keys[i], hashes[i]) : append(keys[i]);
      if (!values.empty() || merges_ || averages_)
        add_at(place, values.empty() ? 1 : values[first + i]);
      if (!merges_) sample(hashes[i]);
    }
  }
}

void CellSums::prefetch(std::span<const std::uint32_t> hashes) const {
  for (const std::uint32_t hash : hashes) index_.prefetch(hash);
  for (const std::uint32_t hash : hashes) {
    const std::size_t place = index_.likely(hash);
    if (place == HashIndex::kNone) continue;
    __builtin_prefetch(&keys_[place * order_]);
    if (!averages_) __builtin_prefetch(&sums_[place]);
  }
}

Bitif CellSums::to_tensor(const std::vector<Numbering>& numberings, const Shape& whole_shape,
                          DType precision, BuildOptions options) {
  if (numberings.size() != order_ || whole_shape.size() != order_)
    refuse("there must be one numbering and one dimension a mode");
  for (std::size_t cell = 0; cell < size; ++cell) {
    for (std::size_t mode = 0; mode < order_; ++mode) {
      Index& key = keys_[cell * order_ + mode];
      const auto [first_code, indices] = numberings[mode];
      const Index place = key - static_cast<Index>(first_code);
      if (place >= indices.size() || std::cmp_less(indices[place], 0) ||
          indices[place] >= whole_shape[mode]) {
        refuse("a code of mode ", mode, " has no index");
      }
      key = static_cast<Index>(indices[place]);
    }
  }
  // The numbering may have made two cells one, and a mean of means would be wrong.
  if (averages_) merge_repeats();
  for (const Mean& mean : means_) sums_.push_back(static_cast<double>(mean.sum / mean.count));
  release(means_);
  index_ = {};
  shape = whole_shape;
  dtype = precision;
  options.duplicates = Duplicates::sum;
  Bitif tensor = build(*this, options);
  *this = CellSums(order_, averages_);
  return tensor;
}

void CellSums::read(std::uint64_t first, Batch& batch) const {
  for (std::size_t mode = 0; mode < order_; ++mode) {
    for (std::size_t i = 0; i < batch.count; ++i)
      batch.index[mode][i] = keys_[(first + i) * order_ + mode];
  }
  for (std::size_t i = 0; i < batch.count; ++i)
    batch.value[i] = first + i < sums_.size() ? sums_[first + i] : 1;
  if (!std::all_of(batch.value, batch.value + batch.count,
                   [](double x) { return std::isfinite(x); }))
    refuse("the values of one cell add up to more than float64 holds");
}

}  // namespace modeweave::detail
