#pragma once

#include "core/host_device.hpp"

namespace modeweave::detail {

// The proximal step of an L1 penalty and a lower bound: x moves towards zero by `cut` at most, and
// then up to `floor`. It has no branch, so loops over it vectorise.
template <class T>
MODEWEAVE_SHARED T soft_threshold(T x, T cut, T floor) {
  const T above = x > -cut ? x : -cut;
  const T shrunk = x - (above < cut ? above : cut);
  return shrunk > floor ? shrunk : floor;
}

}  // namespace modeweave::detail
