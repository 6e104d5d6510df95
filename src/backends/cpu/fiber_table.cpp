#include "backends/cpu/fiber_table.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

constexpr Index kEmpty = ~Index{0};
constexpr unsigned kMaxTableBits = 32;

// Keys with no more bits than the table are their own places, and so never collide.
class Hasher {
 public:
  Hasher(std::size_t key_bits, std::size_t table_size) : shift_(64 - bits_for(table_size)) {
    if (key_bits <= bits_for(table_size)) multiplier_ = std::uint64_t{1} << shift_;
  }

  template <std::size_t Words>
  Index operator()(const Key<Words>& key) const {
    std::uint64_t hash = 0;
    for (const std::uint64_t word : key) hash = (std::rotl(hash, 29) ^ word) * multiplier_;
    return static_cast<Index>(hash >> shift_);
  }

 private:
  std::uint64_t multiplier_ = 0x9E3779B97F4A7C15U;
  unsigned shift_;
};

}  // namespace

void FiberTable::keep_batch_range(Batch& nonzeros) const {
  const Index span = batch_->last_position - batch_->first_position;
  const std::size_t count = nonzeros.count;
  alignas(64) Index offsets[kBlockCapacity];
  const Index farthest = vectorized([&, count, lead = lead_, first = batch_->first_position] {
    const Index* coarse = nonzeros.index[lead.coarse];
    const Index* fine = nonzeros.index[lead.fine];
    Index most = 0;
    for (std::size_t i = 0; i < count; ++i) {
      offsets[i] = lead.position(coarse[i], fine[i]) - first;
      most = std::max(most, offsets[i]);
    }
    return most;
  });
  if (farthest <= span) return;
  // Positions are mostly in order, so the nonzeros to keep come in long stretches.
  const auto inside = [=](Index offset) { return offset <= span; };
  const Index* const last = offsets + count;
  std::size_t kept = 0;
  for (const Index* end = offsets; end != last;) {
    const Index* begin = std::find_if(end, last, inside);
    end = std::find_if_not(begin, last, inside);
    const auto move_down = [&](auto* items) {
      std::memmove(items + kept, items + (begin - offsets),
                   static_cast<std::size_t>(end - begin) * sizeof *items);
    };
    for (std::size_t l = 0; l < tensor_.order(); ++l) move_down(nonzeros.index[l]);
    move_down(nonzeros.value);
    kept += static_cast<std::size_t>(end - begin);
  }
  nonzeros.count = kept;
}

template <std::size_t Words>
void FiberTable::make_room(std::size_t more) {
  // Each collision is a mispredicted branch, so the table is kept mostly empty.
  constexpr std::size_t kSlack = 4;
  const std::size_t most = size_ + more;
  auto& keys = std::get<Buffer<Key<Words>>>(keys_);
  const std::size_t expected = std::max(most, batch_->nonzeros);
  if (keys.size() <= most) keys.resize(2 * expected + 1);
  const bool direct = !table_.empty() && layout_.bits() <= bits_for(table_.size());
  if (direct || table_.size() > kSlack * most) return;
  const std::size_t bits = std::min<std::size_t>(layout_.bits(), bits_for(kSlack * expected + 1));
  if (bits > kMaxTableBits) refuse("a slice has more fibers than the limit of 2^30");
  table_.assign(std::size_t{1} << std::max<std::size_t>(bits, 1), kEmpty);
  const Hasher hash(layout_.bits(), table_.size());
  for (Index fiber = 0; fiber < size_; ++fiber) {
    std::size_t place = hash(keys[fiber]);
    while (table_[place] != kEmpty) place = (place + 1) & (table_.size() - 1);
    table_[place] = fiber;
  }
}

template <std::size_t Words>
void FiberTable::number(const Batch& nonzeros, Index* fibers) {
  const std::size_t count = nonzeros.count;
  make_room<Words>(count);
  KeyColumns<Words> columns(count);
  for (std::size_t l = 0; l < tensor_.order(); ++l) {
    if (fields_[l].bits != 0) columns.set(fields_[l], nonzeros.index[l], batch_->low[l]);
  }
  constexpr std::size_t kAhead = 24;
  alignas(64) Index places[kBlockCapacity + kAhead];
  std::fill_n(places + count, kAhead, 0);
  vectorized([&columns, &places, count, hash = Hasher(layout_.bits(), table_.size())] {
    for (std::size_t i = 0; i < count; ++i) places[i] = hash(columns[i]);
  });
  Index* const table = table_.data();
  Key<Words>* const keys = std::get<Buffer<Key<Words>>>(keys_).data();
  const auto last_place = static_cast<Index>(table_.size() - 1);
  auto next = static_cast<Index>(size_);
  for (std::size_t i = 0; i < count; ++i) {
    __builtin_prefetch(table + places[i + kAhead]);
    // The key is written as if it were new. An empty place then reads as a match with it, so that
    // new and known fibers take the same branch.
    const Key<Words> key = columns[i];
    keys[next] = key;
    Index place = places[i];
    Index fiber = std::min(table[place], next);
    asm("" : "+r"(fiber));  // Or the compiler turns the minimum back into a branch.
    while (!key_equal(keys[fiber], key)) [[unlikely]] {
      place = (place + 1) & last_place;
      fiber = std::min(table[place], next);
    }
    fibers[i] = table[place] = fiber;
    next += fiber == next ? 1 : 0;
  }
  size_ = next;
}

void FiberTable::rows(std::size_t level, std::size_t first, std::size_t count, Index* out) const {
  with_key_words(layout_.words(), [&]<std::size_t Words>() {
    const Key<Words>* keys = std::get<Buffer<Key<Words>>>(keys_).data() + first;
    vectorized([=, field = fields_[level], origin = batch_->low[level]] {
      for (std::size_t i = 0; i < count; ++i) out[i] = field.get(keys[i]) + origin;
    });
  });
}

template void FiberTable::number<1>(const Batch&, Index*);
template void FiberTable::number<2>(const Batch&, Index*);
template void FiberTable::number<kMaxKeyWords>(const Batch&, Index*);

}  // namespace modeweave::detail
