#pragma once

#include <nanobind/nanobind.h>

#include <chrono>

namespace modeweave::python {

// Throws once Ctrl-C has been pressed. Taking the GIL can wait on other threads, so not every call
// does.
class InterruptCheck {
 public:
  void operator()() {
    if (Clock::now() - checked_ < std::chrono::milliseconds(50)) return;
    const nanobind::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
    checked_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point checked_ = Clock::now();
};

}  // namespace modeweave::python
