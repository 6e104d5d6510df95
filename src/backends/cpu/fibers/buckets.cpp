#include "backends/cpu/fibers/buckets.hpp"

namespace modeweave::detail {
namespace {

// Where the words leave [low, low + span].
std::size_t stretch_end(const std::uint32_t* words, std::size_t begin, std::size_t end,
                        std::uint32_t low, std::uint32_t span) {
  for (; begin + 16 <= end; begin += 16) {
    std::uint32_t outside = 0;
#pragma omp simd reduction(| : outside)
    for (std::size_t i = 0; i < 16; ++i) outside |= words[begin + i] - low > span ? 1 : 0;
    if (outside != 0) break;
  }
  while (begin < end && words[begin] - low <= span) ++begin;
  return begin;
}

}  // namespace

void Buckets::open(const FiberGroup& group, const FiberTask& task, const Columns& like) {
  if (!buckets_.empty())
    drain(first_batch_ + buckets_.size() - 1, [](const Columns&, std::size_t) {});
  if (like.width > widest_) spare_.clear();
  widest_ = std::max(widest_, like.width);
  group_ = &group;
  first_batch_ = task.first_batch;
  width_ = like.width;
  has_values_ = like.values != nullptr;
  buckets_.resize(task.end_batch - task.first_batch + 1);
}

Columns Buckets::columns_in(std::byte* chunk) const {
  Columns columns{{}, width_, has_values_ ? reinterpret_cast<double*>(chunk) : nullptr};
  for (std::size_t w = 0; w < width_; ++w)
    columns.words[w] = reinterpret_cast<std::uint32_t*>(chunk) + (2 + w) * kChunk;
  return columns;
}

void Buckets::extend(Bucket& bucket) {
  bucket.filled = 0;
  if (&bucket == &buckets_.back() && !bucket.chunks.empty()) return;
  // The odd cache line keeps the buckets' ends from sharing the cache's sets.
  if (spare_.empty())
    spare_.push_back(arena_.take<std::byte>((2 + widest_) * kChunk * sizeof(Index) + 64).data());
  bucket.chunks.push_back(bucket.last = spare_.back());
  spare_.pop_back();
}

void Buckets::add_stretch(const Columns& from, std::size_t begin, std::size_t end, Bucket& bucket) {
  while (begin < end && &bucket != &buckets_.back()) {
    if (bucket.filled == kChunk) extend(bucket);
    const std::size_t count = std::min(end - begin, kChunk - bucket.filled);
    copy_columns(from, begin, count, columns_in(bucket.last), bucket.filled);
    bucket.filled += count;
    begin += count;
  }
}

// A Width of zero stands for any.
template <std::size_t Width>
void Buckets::add_singly(const Columns from, std::size_t begin, std::size_t end) {
  const std::size_t width = Width != 0 ? Width : from.width;
  Bucket* chosen[kBlockCapacity];
  for (std::size_t i = begin; i < end; ++i)
    chosen[i - begin] = &pile_of(group_->batch_of(from.words[0][i]));
  for (std::size_t i = begin; i < end; ++i) {
    Bucket& bucket = *chosen[i - begin];
    if (bucket.filled == kChunk) [[unlikely]]
      extend(bucket);
    const std::size_t at = bucket.filled++;
    auto* const words = reinterpret_cast<std::uint32_t*>(bucket.last) + 2 * kChunk + at;
    if (from.values != nullptr) reinterpret_cast<double*>(bucket.last)[at] = from.values[i];
    for (std::size_t w = 0; w < width; ++w) words[w * kChunk] = from.words[w][i];
  }
}

std::size_t Buckets::deal(const Columns& from, std::size_t begin, std::size_t end,
                          std::size_t batch) {
  // Sorted blocks come in long stretches. A stretch costs about as much as this many single moves.
  constexpr std::size_t kStretchCost = 24;
  const auto end_of = [&](std::size_t own, std::size_t first) {
    const std::uint64_t low = group_->cuts[own];
    return stretch_end(from.words[0], first, end, static_cast<std::uint32_t>(low),
                       static_cast<std::uint32_t>(group_->cuts[own + 1] - 1 - low));
  };
  const std::size_t stays = end_of(batch, begin);
  std::size_t next = stays;
  for (std::size_t stretches = 0; next < end && stretches <= 2 + (next - begin) / kStretchCost;
       ++stretches) {
    const std::size_t own = group_->batch_of(from.words[0][next]);
    const std::size_t first = std::exchange(next, end_of(own, next));
    add_stretch(from, first, next, pile_of(own));
  }
  if (from.width == 1) {
    add_singly<1>(from, next, end);
  } else {
    from.width == 2 ? add_singly<2>(from, next, end) : add_singly<0>(from, next, end);
  }
  return stays;
}

}  // namespace modeweave::detail
