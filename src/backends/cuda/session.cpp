#include "backends/cuda/session.hpp"

#include <cstring>
#include <deque>

#include "core/errors.hpp"
#include "core/threads.hpp"
#include "engine/tubal_backend.hpp"

namespace modeweave::detail::cuda {

Session::Session(CudaPlace place)
    : gpu_(Gpu::current(place.card)),
      turn_(gpu_->lock),
      entered_(gpu_->driver->enter()),
      threads_(place.threads),
      card_(place.card) {
  pool().synchronize();
  gpu_->mailed_bytes = 0;
  *not_finite() = 0;
}

Session::~Session() { pool().trim(gpu_->idle_allowance); }

DeviceArray Session::allocate(std::size_t bytes) const {
  return {pool().allocate(bytes, MemoryPool::Use::compute)};
}

DeviceArray Session::allocate(std::size_t count, Scalar scalar) const {
  return allocate(count * size_of(scalar));
}

DeviceArray Session::zeros(std::size_t bytes) const {
  DeviceArray array = allocate(bytes);
  driver().clear(Stream::compute, array.get(), bytes);
  return array;
}

void Session::launch(const Kernel& kernel) const {
  const std::size_t blocks = std::visit([](const auto& k) { return k.blocks(); }, kernel);
  if (blocks > kMost32) refuse("the tensor is too large for one launch on the GPU");
  if (blocks != 0) driver().launch(Stream::compute, kernel);
}

// Several chunks let the host's copying overlap the bus's.
std::size_t Session::chunk_for(std::size_t bytes) const {
  return std::min(gpu_->stage_bytes, round_up(bytes / 4 + 1, std::size_t{1} << 20));
}

Gpu::Stage& Session::free_stage() const {
  Gpu::Stage& stage = gpu_->stages[gpu_->next_stage++ % gpu_->stages.size()];
  if (stage.busy_until) driver().synchronize(std::exchange(stage.busy_until, {}));
  return stage;
}

void Session::spread(std::size_t bytes,
                     const std::function<void(std::size_t, std::size_t)>& body) const {
  const std::size_t share = round_up(bytes / static_cast<std::size_t>(threads_) + 1, 1 << 16);
  parallel_chunks(bytes, share, threads_, [&](auto, auto begin, auto end) { body(begin, end); });
}

DeviceArray Session::upload(std::size_t bytes, const Source& source) {
  DeviceArray array{pool().allocate(bytes, MemoryPool::Use::upload)};
  Event last;
  for (std::size_t first = 0, chunk = chunk_for(bytes); first < bytes; first += chunk) {
    Gpu::Stage& stage = free_stage();
    auto* const staged = static_cast<std::byte*>(stage.memory.get());
    const std::size_t size = std::min(chunk, bytes - first);
    spread(size, [&](auto begin, auto end) { source(first + begin, first + end, staged + begin); });
    driver().copy(Stream::upload, array.get<std::byte>() + first, staged, size);
    last = stage.busy_until = driver().record(Stream::upload);
  }
  if (last) driver().wait(Stream::compute, last);
  return array;
}

DeviceArray Session::upload(const void* host, std::size_t bytes) {
  return upload(bytes, [host](std::size_t begin, std::size_t end, std::byte* out) {
    std::memcpy(out, static_cast<const std::byte*>(host) + begin, end - begin);
  });
}

void Session::download(void* host, const void* device, std::size_t bytes, const Event& ready) {
  driver().wait(Stream::download, ready ? ready : driver().record(Stream::compute));
  const std::size_t chunk = chunk_for(bytes);
  std::deque<Gpu::Stage*> arriving;
  for (std::size_t asked = 0, first = 0; first < bytes; first += chunk) {
    for (; asked < bytes && arriving.size() < gpu_->stages.size(); asked += chunk) {
      Gpu::Stage& stage = *arriving.emplace_back(&free_stage());
      driver().copy(Stream::download, stage.memory.get(),
                    static_cast<const std::byte*>(device) + asked, std::min(chunk, bytes - asked));
      stage.busy_until = driver().record(Stream::download);
    }
    Gpu::Stage& stage = *arriving.front();
    arriving.pop_front();
    driver().synchronize(std::exchange(stage.busy_until, {}));
    spread(std::min(chunk, bytes - first), [&](auto begin, auto end) {
      std::memcpy(static_cast<std::byte*>(host) + first + begin,
                  static_cast<const std::byte*>(stage.memory.get()) + begin, end - begin);
    });
  }
  if (!ready) pool().synchronize();
  check_finite();
}

void* Session::mailbox_room(std::size_t bytes) {
  if (!mailbox_has_room(bytes)) throw std::logic_error("the GPU's mailbox is full");
  return static_cast<std::byte*>(gpu_->mailbox.get()) +
         std::exchange(gpu_->mailed_bytes, gpu_->mailed_bytes + round_up(bytes, 16));
}

DeviceArray Session::post(const void* host, std::size_t bytes) {
  // The rest is kept for what is fetched.
  if (!mailbox_has_room(bytes + Gpu::kMailboxBytes / 8)) return upload(host, bytes);
  DeviceArray array = allocate(bytes);
  driver().copy(Stream::compute, array.get(), std::memcpy(mailbox_room(bytes), host, bytes), bytes);
  return array;
}

const double* Session::fetch(const DeviceArray& numbers, std::size_t count) {
  void* const room = mailbox_room(count * sizeof(double));
  if (count != 0) driver().copy(Stream::compute, room, numbers.get(), count * sizeof(double));
  return static_cast<const double*>(room);
}

void Session::finish() {
  pool().synchronize();
  gpu_->mailed_bytes = 0;
  check_finite();
}

void Session::check_finite() const {
  if (*not_finite() != 0) refuse(kNotFinite);
}

void Session::over_streams(std::size_t count, bool own_threads,
                           const std::function<void(std::size_t, Stream)>& body,
                           std::size_t most_streams) const {
  const std::size_t streams = std::min(count, most_streams);
  const auto stream = [](std::size_t i) {
    return Stream{static_cast<std::size_t>(Stream::first_of_pool) + i};
  };
  const Event start = driver().record(Stream::compute);
  for (std::size_t i = 0; i < streams; ++i) driver().wait(stream(i), start);
  try {
    if (own_threads) {
      parallel_for(streams, threads_, [&](std::size_t i, std::size_t /*worker*/) {
        const auto entered = driver().enter();
        for (std::size_t item = i; item < count; item += streams) body(item, stream(i));
      });
    } else {
      for (std::size_t item = 0; item < count; ++item) body(item, stream(item % streams));
    }
  } catch (...) {
    pool().synchronize();  // The buffers are about to be freed.
    throw;
  }
  for (std::size_t i = 0; i < streams; ++i)
    driver().wait(Stream::compute, driver().record(stream(i)));
}

}  // namespace modeweave::detail::cuda
