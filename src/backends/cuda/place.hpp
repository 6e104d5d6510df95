#pragma once

namespace modeweave::detail {

// A card, and the threads for the host's share of the work.
struct CudaPlace {
  int card = 0;
  int threads = 1;
};

}  // namespace modeweave::detail
