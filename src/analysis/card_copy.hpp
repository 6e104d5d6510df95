#pragma once

#include <memory>
#include <mutex>

namespace modeweave::detail {

// Where a Scorer keeps its model's copy on a GPU.
struct CardCopy {
  std::mutex lock;
  std::shared_ptr<const void> model;
};

}  // namespace modeweave::detail
