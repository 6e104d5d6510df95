#include "core/buffer_cache.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "core/memory.hpp"
#include "core/shape.hpp"

namespace modeweave::detail {
namespace {

// Freed buffers, oldest first. It is skipped while another thread has it, so that a forked child
// never waits for a thread that it does not have.
class BufferCache {
 public:
  // Never destroyed, as results may outlive it.
  static BufferCache& get() {
    static auto* const cache = new BufferCache;
    return *cache;
  }

  // Only a close fit, since a result keeps its whole buffer alive.
  Buffer<std::byte> take(std::size_t bytes) {
    const std::unique_lock hold(lock_, std::try_to_lock);
    if (!hold) return Buffer<std::byte>(bytes);
    const auto fit = std::find_if(buffers_.rbegin(), buffers_.rend(), [&](const auto& buffer) {
      return buffer.size() >= bytes && buffer.size() <= bytes + bytes / 8;
    });
    if (fit == buffers_.rend()) {
      // Makes room, but what is much larger is still likely to be asked for again.
      std::erase_if(buffers_, [&](const auto& buffer) { return buffer.size() < 2 * bytes; });
      return Buffer<std::byte>(bytes);
    }
    Buffer<std::byte> found = std::move(*fit);
    buffers_.erase(std::next(fit).base());
    return found;
  }

  void put(Buffer<std::byte> buffer) {
    const std::unique_lock hold(lock_, std::try_to_lock);
    if (!hold) return;
    if (buffers_.size() == kCapacity) buffers_.erase(buffers_.begin());
    buffers_.push_back(std::move(buffer));
    if (calls_ == 0) trim();
  }

  void begin_call() { ++calls_; }
  void end_call() {
    --calls_;
    if (const std::unique_lock hold(lock_, std::try_to_lock); hold) trim();
  }

 private:
  static constexpr std::size_t kCapacity = 16;
  static constexpr std::size_t kBytesBetweenCalls = std::size_t{64} << 20;

  BufferCache() { buffers_.reserve(kCapacity); }

  void trim() {
    std::size_t kept = 0;
    for (std::size_t i = buffers_.size(); i-- > 0;) {
      if (kept + buffers_[i].size() > kBytesBetweenCalls) release(buffers_[i]);
      kept += buffers_[i].size();
    }
    std::erase_if(buffers_, [](const auto& buffer) { return buffer.empty(); });
  }

  std::mutex lock_;
  std::vector<Buffer<std::byte>> buffers_;
  std::atomic<int> calls_ = 0;
};

}  // namespace

std::shared_ptr<void> cached_buffer(std::size_t bytes) {
  Buffer<std::byte> memory = BufferCache::get().take(bytes);
  std::byte* const data = memory.data();
  return {data, [memory = std::move(memory)](void*) mutable {
            BufferCache::get().put(std::move(memory));
          }};
}

KeepBuffers::KeepBuffers() { BufferCache::get().begin_call(); }
KeepBuffers::~KeepBuffers() { BufferCache::get().end_call(); }

void* Arena::take_bytes(std::size_t bytes) {
#ifdef MODEWEAVE_SANITIZE
  constexpr std::size_t kSlab = 0;  // The sanitizer sees only overruns of a whole buffer.
#else
  constexpr std::size_t kSlab = 4 * kHugePage;
#endif
  bytes = round_up(bytes, kCacheLine);
  if (bytes > kSlab / 2) return buffers_.emplace_back(cached_buffer(bytes)).get();
  if (bytes > free_.size())
    free_ = {static_cast<std::byte*>(buffers_.emplace_back(cached_buffer(kSlab)).get()), kSlab};
  return std::exchange(free_, free_.subspan(bytes)).data();
}

}  // namespace modeweave::detail
