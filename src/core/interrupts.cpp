#include "core/interrupts.hpp"

#include <utility>

namespace modeweave::detail {

InterruptScope::InterruptScope(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(current(), this)) {}

InterruptScope::~InterruptScope() { current() = outer_; }

InterruptScope*& InterruptScope::current() {
  thread_local InterruptScope* scope = nullptr;
  return scope;
}

void InterruptScope::check() {
  if (has_thrown_) std::rethrow_exception(thrown_);
  if (std::this_thread::get_id() != owner_) return;
  try {
    check_();
  } catch (...) {
    thrown_ = std::current_exception();
    has_thrown_ = true;
    throw;
  }
}

}  // namespace modeweave::detail
