#pragma once

#include <span>

#include "backends/cuda/gpu.hpp"
#include "backends/cuda/place.hpp"
#include "modeweave/matrix.hpp"

namespace modeweave::detail::cuda {

// Device memory that goes back to the pool with its last copy.
struct DeviceArray {
  std::shared_ptr<void> memory;

  template <class T = void>
  [[nodiscard]] T* get() const {
    return static_cast<T*>(memory.get());
  }
  [[nodiscard]] void* at(std::size_t index, Scalar scalar) const {
    return get<std::byte>() + index * size_of(scalar);
  }
};

// One call's hold on the GPU; calls from several threads take turns. Work is on the compute stream
// unless it says otherwise, and whatever uses another stream makes the compute stream wait for it.
class Session {
 public:
  // Writes bytes [begin, end) of what is being uploaded to `out`. Both are multiples of 16, but for
  // the last end.
  using Source = std::function<void(std::size_t begin, std::size_t end, std::byte* out)>;

  // Waits for the device, so arrays that other libraries are still writing are safe to read.
  explicit Session(CudaPlace place);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] Driver& driver() const { return *gpu_->driver; }
  [[nodiscard]] MemoryPool& pool() const { return *gpu_->pool; }
  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] int card() const { return card_; }

  [[nodiscard]] DeviceArray allocate(std::size_t bytes) const;
  [[nodiscard]] DeviceArray allocate(std::size_t count, Scalar scalar) const;
  [[nodiscard]] DeviceArray zeros(std::size_t bytes) const;
  void launch(const Kernel& kernel) const;

  // These return once the host's memory has been read. They do not wait for the compute stream.
  [[nodiscard]] DeviceArray upload(std::size_t bytes, const Source& source);
  [[nodiscard]] DeviceArray upload(const void* host, std::size_t bytes);
  // Waits for `ready`, or by default for all the work so far.
  void download(void* host, const void* device, std::size_t bytes, const Event& ready = {});
  template <class T>
  [[nodiscard]] std::vector<T> download(const DeviceArray& array, std::size_t count) {
    std::vector<T> items(count);
    download(items.data(), array.get(), count * sizeof(T));
    return items;
  }
  void finish();

  // Small transfers that never make the host wait. What is fetched may be read from finish() until
  // the next of these, and needs room in the mailbox.
  [[nodiscard]] DeviceArray post(const void* host, std::size_t bytes);
  [[nodiscard]] const double* fetch(const DeviceArray& numbers, std::size_t count);
  [[nodiscard]] bool mailbox_has_room(std::size_t bytes) const {
    return gpu_->mailed_bytes + bytes <= Gpu::kMailboxBytes;
  }

  // Runs body(item, stream) for each item, over the pool of streams in turn. With `own_threads`,
  // each stream is fed by a thread, for library calls that block the host.
  void over_streams(std::size_t count, bool own_threads,
                    const std::function<void(std::size_t, Stream)>& body,
                    std::size_t most_streams = kPoolStreams) const;

  // A kernel sets this to have the next wait refuse its input.
  [[nodiscard]] int* not_finite() const { return static_cast<int*>(gpu_->not_finite.get()); }

 private:
  [[nodiscard]] std::size_t chunk_for(std::size_t bytes) const;
  [[nodiscard]] Gpu::Stage& free_stage() const;
  void spread(std::size_t bytes, const std::function<void(std::size_t, std::size_t)>& body) const;
  void* mailbox_room(std::size_t bytes);
  void check_finite() const;

  std::shared_ptr<Gpu> gpu_;
  std::scoped_lock<std::recursive_mutex> turn_;
  std::shared_ptr<void> entered_;
  int threads_;
  int card_;
};

}  // namespace modeweave::detail::cuda
