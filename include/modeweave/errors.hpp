// Bad input throws std::invalid_argument, and a file that cannot be opened or written throws
// std::filesystem::filesystem_error. The errors below cover the rest.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

namespace modeweave {

/// A request that cannot fit in this process's memory, refused before it is allocated.
class MemoryError : public std::bad_alloc {
 public:
  explicit MemoryError(const std::string& message) : message_(message) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // Unlike a string, it copies without throwing.
};

/// The requested device is not there. Nothing falls back to another one.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace modeweave
