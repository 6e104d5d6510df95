// TTV with the fibers found and the result's indices encoded, so that only the sums are left.
#pragma once

#include <mutex>

#include "sparse/bitif.hpp"

namespace modeweave::detail {

class PlannedTtv {
 public:
  PlannedTtv(const Bitif& tensor, std::size_t mode, DType dtype, int threads);

  template <class T>
  [[nodiscard]] Bitif apply(std::span<const T> vector) const;
  [[nodiscard]] const Level& level() const { return level_; }

 private:
  // One batch's nonzeros: each fiber's first, and then the others in the order that TTV adds them.
  struct Terms {
    std::size_t fibers;
    std::size_t nonzeros;
    std::size_t first_term;
    std::size_t first_owner;
    std::size_t first_block;
  };

  struct Part {
    std::vector<Terms> batches;
    Buffer<double> values;
    Buffer<Index> rows;
    Buffer<Index> owners;  // The fibers of those others.
  };

  // Results that are no longer used come back here, with their indices in place.
  struct Spares {
    std::mutex lock;
    std::vector<Buffer<std::byte>> streams;
  };

  [[nodiscard]] std::shared_ptr<Buffer<std::byte>> stream_with_indices() const;

  Level level_;
  int threads_;
  std::vector<Part> parts_;
  std::vector<std::pair<const Part*, const Terms*>> batches_;
  Bitif pattern_;
  std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();
};

}  // namespace modeweave::detail
