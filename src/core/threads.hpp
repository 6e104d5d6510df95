#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "core/shape.hpp"

namespace modeweave::detail {

inline constexpr int kMaxThreads = 1024;

// Checks a caller's thread count, and turns zero into the default.
int resolve_threads(int requested);

// Runs body(task, worker) once for each task, with worker < threads. Idle workers take the next
// task, so a result that must be reproducible may depend on the task but not on the worker.
// If tasks throw, the first one's exception is rethrown.
void parallel_for(std::size_t tasks, int threads,
                  const std::function<void(std::size_t task, std::size_t worker)>& body);

// Runs body(chunk, begin, end) over [0, count) in chunks of `grain`.
template <class Body>
void parallel_chunks(std::size_t count, std::size_t grain, int threads, const Body& body) {
  parallel_for(ceil_div(count, grain), threads, [&](std::size_t chunk, std::size_t /*worker*/) {
    body(chunk, chunk * grain, std::min(count, (chunk + 1) * grain));
  });
}

}  // namespace modeweave::detail
