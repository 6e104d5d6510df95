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

std::size_t CellSums::home_of(std::uint32_t hash) const { return hash * slots_.size() >> 32; }

void CellSums::reserve(std::size_t more) {
  if (4 * (size + more) <= 3 * slots_.size()) return;
  const std::size_t count = std::max(2 * slots_.size(), 2 * kBlockCapacity);
  if (count > std::size_t{1} << 32) refuse("the table has more than 3 billion distinct cells");
  const std::size_t cell_bytes = order_ * sizeof(Index) + (averages_ ? sizeof(Mean) : 8);
  require_memory(static_cast<double>(count * sizeof(Slot) + 2 * size * cell_bytes),
                 concat("its first ", size, " distinct cells"));
  // Slots lie in the order of their hashes, so this reads and writes in order too.
  for (const Slot slot : std::exchange(slots_, Buffer<Slot>(count, Slot{0, 0}))) {
    if (slot.cell == 0) continue;
    std::size_t at = home_of(slot.hash);
    while (slots_[at].cell != 0) at = (at + 1) & (count - 1);
    slots_[at] = slot;
  }
}

std::size_t CellSums::find_or_add(const Index* key, std::uint32_t hash) {
  std::size_t at = home_of(hash);
  for (; slots_[at].cell != 0; at = (at + 1) & (slots_.size() - 1)) {
    const std::size_t cell = slots_[at].cell - 1;
    if (slots_[at].hash == hash && std::equal(key, key + order_, &keys_[cell * order_]))
      return cell;
  }
  for (std::size_t mode = 0; mode < order_; ++mode) keys_.push_back(key[mode]);
  slots_[at] = {hash, static_cast<std::uint32_t>(++size)};
  return size - 1;
}

void CellSums::add_to_mean(std::size_t cell, const Mean& more) {
  if (cell == means_.size()) return means_.push_back(more);
  means_[cell] = {means_[cell].sum + more.sum, means_[cell].count + more.count};
}

void CellSums::add(const std::vector<std::span<const std::int32_t>>& codes,
                   std::span<const double> values) {
  const std::size_t entries = codes.at(0).size();
  const auto is_whole = [&](const auto& column) { return column.size() == entries; };
  if (codes.size() != order_ || !std::ranges::all_of(codes, is_whole) ||
      !(values.empty() || is_whole(values))) {
    refuse("the codes and values differ in number");
  }
  // A group's slots are all asked for before any is used, so that the waits for memory overlap.
  constexpr std::size_t kGroup = 32;
  Index keys[kGroup][kMaxOrder];
  std::uint32_t hashes[kGroup];
  for (std::size_t first = 0; first < entries; first += kGroup) {
    const std::size_t count = std::min(kGroup, entries - first);
    reserve(count);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t mode = 0; mode < order_; ++mode)
        keys[i][mode] = static_cast<Index>(codes[mode][first + i]);
      hashes[i] = hash_of(keys[i]);
      __builtin_prefetch(&slots_[home_of(hashes[i])]);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Slot slot = slots_[home_of(hashes[i])];
      if (slot.hash != hashes[i] || slot.cell == 0) continue;
      __builtin_prefetch(&keys_[(slot.cell - 1) * order_]);
      if (!averages_) __builtin_prefetch(&sums_[slot.cell - 1]);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const double value = values.empty() ? 1 : values[first + i];
      const std::size_t cell = find_or_add(keys[i], hashes[i]);
      if (averages_) {
        add_to_mean(cell, {value, 1});
      } else if (cell == sums_.size()) {
        sums_.push_back(value);
      } else {
        sums_[cell] += value;
      }
    }
  }
}

// Cells that the numbering has made one are joined first, as a mean of means would be wrong.
void CellSums::average() {
  const Buffer<Index> keys = std::exchange(keys_, {});
  const Buffer<Mean> parts = std::exchange(means_, {});
  std::ranges::fill(slots_, Slot{0, 0});
  size = 0;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const Index* const key = &keys[part * order_];
    add_to_mean(find_or_add(key, hash_of(key)), parts[part]);
  }
  for (const Mean& mean : means_) sums_.push_back(static_cast<double>(mean.sum / mean.count));
  release(means_);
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
  if (averages_) average();
  release(slots_);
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
  std::copy_n(&sums_[first], batch.count, batch.value);
  if (!std::all_of(batch.value, batch.value + batch.count,
                   [](double x) { return std::isfinite(x); }))
    refuse("the values of one cell add up to more than float64 holds");
}

}  // namespace modeweave::detail
