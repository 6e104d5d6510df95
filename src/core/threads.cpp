#include "core/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

#include "core/cgroups.hpp"
#include "core/errors.hpp"
#include "core/interrupts.hpp"

namespace modeweave::detail {
namespace {

std::atomic<bool> has_lost_workers = false;

// A forked child has none of its parent's workers, and the runtime would wait for them for ever.
// GCC's can retire them before the fork, so that both sides start new ones. LLVM's hangs even so,
// and there the child does every task itself.
void prepare_for_forks() {
#ifdef __clang__
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { has_lost_workers = true; });
#else
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
}

}  // namespace

int resolve_threads(int requested) {
  if (requested < 0 || requested > kMaxThreads) {
    refuse("threads is ", requested, ", but must be 1 to ", kMaxThreads);
  }
  prepare_for_forks();
  if (requested != 0) return requested;
  // Threads past a quota would only wait for each other while they are throttled.
  static const double quota = std::min<double>(std::ceil(cgroup_limits().cores), kMaxThreads);
  return std::min({omp_get_max_threads(), omp_get_num_procs(), static_cast<int>(quota)});
}

void parallel_for(std::size_t tasks, int threads,
                  const std::function<void(std::size_t, std::size_t)>& body) {
  if (tasks <= 1 || threads == 1 || has_lost_workers) {
    for (std::size_t task = 0; task < tasks; ++task) {
      check_interrupt();
      body(task, 0);
    }
    return;
  }
  std::atomic<std::size_t> taken = 0;
  std::atomic<std::size_t> first_failed = tasks;
  std::exception_ptr failure;
  std::mutex failure_lock;
  InterruptScope* const interrupts = InterruptScope::current();
  // The team keeps its size whatever the task count, since shrinking it ends threads.
#pragma omp parallel num_threads(threads)
  {
    const auto worker = static_cast<std::size_t>(omp_get_thread_num());
    const auto team = static_cast<std::size_t>(omp_get_num_threads());
    InterruptScope* const own = std::exchange(InterruptScope::current(), interrupts);
    for (std::size_t task = worker; task < first_failed; task = team + taken++) {
      try {
        check_interrupt();
        body(task, worker);
      } catch (...) {
        const std::scoped_lock lock(failure_lock);
        if (task < first_failed) {
          first_failed = task;
          failure = std::current_exception();
        }
      }
    }
    InterruptScope::current() = own;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace modeweave::detail
