// A checkpoint has the history and the model, from which any later release can go on. It also has
// the method's working state as it is, with which this release repeats the same arithmetic.
#pragma once

#include <optional>

#include "core/converted.hpp"
#include "engine/engine.hpp"
#include "engine/team.hpp"
#include "io/files.hpp"

namespace modeweave::detail {

inline constexpr std::uint64_t kStateLayout = 3;

struct Setting {
  const char* name;
  std::vector<double> values;

  template <class... Numbers>
  static Setting of(const char* name, Numbers... numbers) {
    return {name, {static_cast<double>(numbers)...}};
  }
  static Setting of_word(const char* name, std::uint64_t word) {
    return of(name, word >> 32, word & 0xFFFFFFFF);
  }
};

struct SavedModel {
  std::vector<double> weights;  // A CP model's, in the tensor's own units.
  std::vector<Matrix<double>> factors;

  void require_sizes(const Shape& shape, const std::vector<std::size_t>& ranks,
                     std::size_t weight_count) const;
};

// One list of keep() calls either saves or restores.
class SavedState {
 public:
  static SavedState reading(std::string_view bytes);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] ByteCursor* cursor() { return cursor_ ? &*cursor_ : nullptr; }

  template <class T>
  void keep(T* items, std::size_t count = 1) {
    if (!cursor_) {
      bytes_ += bytes_of(items, count);
    } else if (count != 0) {
      std::memcpy(items, cursor_->take(count, sizeof(T)).data.get(), count * sizeof(T));
    }
  }
  void keep_resized(std::vector<double>& items);
  void keep_resized(std::vector<Matrix<double>>& matrices);
  void keep_resized(std::string& bytes);
  // In restoring, refuses any that differs.
  void keep_settings(const std::vector<Setting>& settings);

  // An engine of either precision can restore it.
  template <class T>
  void keep_factor(Engine<T>& engine, std::size_t mode, std::size_t rank, Moment moment) {
    std::uint64_t bytes = sizeof(T);
    keep(&bytes);
    const auto keep_as = [&]<class Stored>(Stored) {
      Matrix<Stored> factor = cursor_
                                  ? Matrix<Stored>(engine.shape()[mode], rank)
                                  : converted<Stored>(engine.take_factor(mode, moment, nullptr));
      keep(factor.data(), factor.rows() * rank);
      engine.set_factor(mode, converted<T>(std::move(factor)).view(), moment);
    };
    bytes == sizeof(float) ? keep_as(0.0F) : keep_as(0.0);
  }

 private:
  std::string bytes_;
  std::optional<ByteCursor> cursor_;
};

struct OpenCheckpoint {
  std::uint32_t version;
  SavedState state;
};

// The first process reads it for all. Empty if there is no such file.
std::optional<OpenCheckpoint> open_checkpoint(const Path& path, Team& team);

}  // namespace modeweave::detail
