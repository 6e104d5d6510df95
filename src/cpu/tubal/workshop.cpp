#include "cpu/tubal/workshop.hpp"

#include <algorithm>
#include <mutex>

#include "core/blas.hpp"
#include "core/memory.hpp"
#include "cpu/tubal/planes.hpp"

namespace modeweave::detail {

struct Workshop::Shelf {
  static constexpr std::size_t kCapacity = 12;

  std::mutex lock;
  std::vector<Buffer<std::byte>> buffers;

  // Only a close fit, since a result keeps its whole buffer alive.
  Buffer<std::byte> take(std::size_t bytes) {
    const std::scoped_lock hold(lock);
    const auto fit = std::ranges::find_if(buffers, [&](const Buffer<std::byte>& buffer) {
      return buffer.size() >= bytes && buffer.size() <= bytes + bytes / 8;
    });
    if (fit == buffers.end()) {
      // What is much larger is still likely to be asked for again.
      std::erase_if(buffers, [&](const auto& buffer) { return buffer.size() < 2 * bytes; });
      return Buffer<std::byte>(bytes);
    }
    Buffer<std::byte> found = std::move(*fit);
    buffers.erase(fit);
    return found;
  }

  void put(Buffer<std::byte> buffer) {
    const std::scoped_lock hold(lock);
    if (buffers.size() == kCapacity) buffers.erase(buffers.begin());
    buffers.push_back(std::move(buffer));
  }
};

Workshop::Workshop(int threads)
    : threads_(blas_callers(threads)), shelf_(std::make_shared<Shelf>()) {
  shelf_->buffers.reserve(Shelf::kCapacity);
}

std::shared_ptr<void> Workshop::buffer(std::size_t bytes) const {
  Buffer<std::byte> memory = shelf_->take(bytes);
  std::byte* const data = memory.data();
  return {data, [memory = std::move(memory), home = std::weak_ptr(shelf_)](void*) mutable {
            if (const auto shelf = home.lock()) shelf->put(std::move(memory));
          }};
}

Tensor Workshop::tensor(Scalar scalar, const Extents& shape) const {
  require_memory(bytes_of(scalar, shape), "a tensor");
  return {buffer(shape[0] * shape[1] * shape[2] * size_of(scalar)), scalar, shape};
}

Slices Workshop::slices(const SliceLayout& layout, std::size_t rows, std::size_t cols) const {
  require_memory(bytes_of(layout.precision, {rows, cols, plane_count(layout)}), "a spectrum");
  Slices result{layout, rows, cols, {}};
  result.data = buffer(plane_count(layout) * plane_stride(result) * size_of(layout.precision));
  return result;
}

std::size_t Workshop::grain_for(std::size_t count, std::size_t unit, double cost) const {
  constexpr double kWorthATask = 30e3;
  const auto worthwhile = static_cast<std::size_t>(kWorthATask / cost) + 1;
  const std::size_t even = count / (16 * static_cast<std::size_t>(threads_));
  return round_up(std::max(worthwhile, even), unit);
}

}  // namespace modeweave::detail
