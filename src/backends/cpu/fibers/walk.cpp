#include "backends/cpu/fibers/walk.hpp"

#include <numeric>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

// What was in it is lost.
template <class T>
T* grown(Arena& arena, std::span<T>& buffer, std::size_t size) {
  if (buffer.size() < size) buffer = arena.take<T>(std::max(size, 2 * buffer.size()));
  return buffer.data();
}

}  // namespace

void Fibers::rows(std::size_t field, std::size_t first, std::size_t size, Index* out) const {
  vectorized([size, out, part = key.fields[field], from = words[key.fields[field].word] + first] {
    const std::uint32_t mask = ~0U >> (32 - part.bits);
    for (std::size_t i = 0; i < size; ++i) out[i] = (from[i] >> part.shift & mask) + part.first_row;
  });
}

void Fibers::append_to(BlockRun& run, const double* sums, DType dtype) const {
  alignas(64) Index levels[kMaxOrder][kBlockRoom];
  LevelArrays indices{};
  for (std::size_t first = 0; first < count; first += kBlockCapacity) {
    const std::size_t size = std::min(kBlockCapacity, count - first);
    for (std::size_t l = 0; l < key.size; ++l) {
      rows(l, first, size, levels[l]);
      indices[l] = levels[l];
    }
    run.append(indices, key.size, {sums + first, size}, dtype, Packing::quick);
  }
}

void FiberWalk::make_room(std::size_t count) {
  const std::size_t width = key_->words + (source_.payload == Payload::cell ? 1 : 0);
  columns_.width = width;
  if (count + kBlockRoom <= capacity_ && columns_.words[width - 1] != nullptr) return;
  if (count > std::size_t{1} << 31) refuse("a slice has more nonzeros than the limit of 2^31");
  // The odd end keeps the columns from sharing the cache's sets.
  if (count + kBlockRoom > capacity_) capacity_ = round_up(2 * count + kBlockRoom, 1024) + 80;
  Columns larger{{}, width, nullptr};
  if (source_.payload != Payload::none) larger.values = arena_.take<double>(capacity_).data();
  for (std::size_t w = 0; w < width; ++w)
    larger.words[w] = arena_.take<std::uint32_t>(capacity_).data();
  if (size_ != 0) copy_columns(columns_, 0, size_, larger, 0);
  columns_ = larger;
}

void FiberWalk::load(std::size_t block, std::size_t next_block) {
  for (std::uint64_t at = tensor_.offsets[next_block]; at < tensor_.offsets[next_block + 1];
       at += kCacheLine)
    __builtin_prefetch(tensor_.stream.data.get() + at, 0, 2);
  make_room(size_);
  size_ += kernels_.load(tensor_.block_data(block), source_, *key_, columns_, size_);
}

void FiberWalk::add_to_dense_sums(const Columns& from, std::size_t count, std::uint32_t first_key) {
  double* const sums = dense_.data();
  const std::uint32_t* const keys = from.words[0];
  const double* const products = from.values;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) sums[keys[i] - first_key] += products[i] + 0.0;
}

void FiberWalk::run(std::size_t number, const std::function<void(const Fibers&)>& take) {
  const FiberTask& task = plan_.tasks[number];
  const FiberGroup& group = plan_.groups[task.group];
  key_ = &group.key;
  make_room(0);
  buckets_.open(group, task, columns_);
  auto visit = group.visits.begin();
  for (std::size_t batch = task.first_batch; batch < task.end_batch; ++batch) {
    const auto first_key = static_cast<std::uint32_t>(group.cuts[batch]);
    const std::uint64_t range = group.cuts[batch + 1] - first_key;
    const bool is_summed = source_.payload == Payload::product;
    // Such sums need not keep their nonzeros, however many those are.
    const bool streams = is_summed && group.is_dense(batch);
    if (streams && dense_.size() < range + 8) {
      grown(arena_, dense_, range + 8);
      std::ranges::fill(dense_, kNoSum);
    }
    if (!streams) make_room(group.estimates[batch]);
    const auto receive = [&](const Columns& bucket, std::size_t count) {
      if (streams) return add_to_dense_sums(bucket, count, first_key);
      make_room(size_);
      copy_columns(bucket, 0, count, columns_, std::exchange(size_, size_ + count));
    };
    buckets_.drain(batch, receive);
    for (; visit != group.visits.end() && visit->first_batch <= batch; ++visit) {
      if (visit->last_batch < batch) continue;
      const std::size_t begin = size_;
      load(visit->block, visit[visit + 1 != group.visits.end() ? 1 : 0].block);
      if (visit->first_batch != visit->last_batch)
        size_ = buckets_.deal(columns_, begin, size_, batch);
      if (streams) add_to_dense_sums(columns_, std::exchange(size_, 0), first_key);
      buckets_.drain(batch, receive);
    }
    if (group.is_dense(batch)) {
      take(is_summed ? dense_sums(first_key, range) : dense_numbers(first_key, range));
    } else {
      take(is_summed ? hashed_sums(range) : hashed_numbers(range));
    }
    size_ = 0;
  }
}

Fibers FiberWalk::numbered(std::size_t count) const {
  const Index* const rows =
      source_.payload == Payload::cell ? columns_.words[key_->words] : nullptr;
  return {*key_, columns_.words, count, columns_.values, rows, lists_.data(), size_};
}

Fibers FiberWalk::dense_sums(std::uint32_t first_key, std::size_t range) {
  make_room(range);
  return {*key_, columns_.words,
          kernels_.take_sums(dense_.data(), range, first_key, columns_.words[0], columns_.values),
          columns_.values};
}

Fibers FiberWalk::dense_numbers(std::uint32_t first_key, std::size_t range) {
  std::uint32_t* const by_key = grown(arena_, table_, range);
  std::uint32_t* const numbers = grown(arena_, lists_, size_);
  std::uint32_t* const keys = columns_.words[0];
  std::fill_n(by_key, range, 0);
  for (std::size_t i = 0; i < size_; ++i) by_key[numbers[i] = keys[i] - first_key] = 1;
  if (source_.payload == Payload::none)
    return numbered(vectorized([=] { return std::accumulate(by_key, by_key + range, 0U); }));
  make_room(size_);
  std::uint32_t count = 0;
  for (std::uint32_t key = 0; key < range; ++key) {
    columns_.words[0][count] = first_key + key;
    count += std::exchange(by_key[key], count);
  }
  for (std::size_t i = 0; i < size_; ++i) numbers[i] = by_key[numbers[i]];
  return numbered(count);
}

std::size_t FiberWalk::group_by_hash(std::uint64_t range) {
  // Spare slots save later rounds, until the table outgrows the cache.
  const bool is_short = size_ <= kMostShortSlots;
  const unsigned bits = std::clamp(bits_for(size_ * (is_short ? 8 : 2)), 8U, 31U);
  const unsigned table_bits = key_->words == 1 ? std::clamp(bits_for(range), 1U, bits) : bits;
  const std::size_t room = size_ + kBlockRoom;
  std::uint32_t* const lists = grown(arena_, lists_, 3 * room + room / 32);
  grouping_ = {columns_.words,
               key_->words,
               size_,
               range,
               grown(arena_, table_, std::size_t{1} << (table_bits - (is_short ? 1 : 0))),
               table_bits,
               reinterpret_cast<std::uint8_t*>(lists + 3 * room),
               lists + room,
               lists + 2 * room,
               lists};
  return kernels_.group_by_hash(grouping_);
}

void FiberWalk::keep_first_keys() {
  for (std::uint32_t* const words : std::span(columns_.words, key_->words))
    kernels_.keep_words(words, grouping_.is_first, size_, words);
}

Fibers FiberWalk::hashed_sums(std::uint64_t range) {
  const std::size_t repeats = group_by_hash(range);
  double* const sums = columns_.values;
#pragma GCC unroll 4
  for (std::size_t n = 0; n < repeats; ++n) sums[grouping_.firsts[n]] += sums[grouping_.repeats[n]];
  if (repeats != 0) {
    keep_first_keys();
    kernels_.keep_values(sums, grouping_.is_first, size_, sums);
  }
  return {*key_, columns_.words, size_ - repeats, sums};
}

Fibers FiberWalk::hashed_numbers(std::uint64_t range) {
  const std::size_t repeats = group_by_hash(range);
  if (source_.payload == Payload::none) return numbered(size_ - repeats);
  std::uint32_t* const numbers = lists_.data();
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < size_; i += 8) {
    const unsigned marks = grouping_.is_first[i / 8];
    for (unsigned bit = 0; bit < 8; count += marks >> bit++ & 1U) numbers[i + bit] = count;
  }
  for (std::size_t n = 0; n < repeats; ++n)
    numbers[grouping_.repeats[n]] = numbers[grouping_.firsts[n]];
  keep_first_keys();
  return numbered(count);
}

}  // namespace modeweave::detail
