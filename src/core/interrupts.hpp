// Lets a caller abandon long work. Every parallel_for asks before each task.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <thread>

namespace modeweave::detail {

// While it lives, the work that its thread starts calls `check` now and then, on that thread only.
// Once `check` has thrown, the other threads throw the same.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  // This thread's innermost one, or null. A worker borrows that of the thread that it works for.
  static InterruptScope*& current();
  void check();

 private:
  std::function<void()> check_;
  InterruptScope* outer_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::exception_ptr thrown_;
  std::atomic<bool> has_thrown_ = false;
};

// For the steps of a task that may be long.
inline void check_interrupt() {
  if (InterruptScope* const scope = InterruptScope::current()) scope->check();
}

}  // namespace modeweave::detail
