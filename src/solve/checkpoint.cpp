#include "solve/checkpoint.hpp"

#include <cmath>

#include "io/checkpoint_file.hpp"

namespace modeweave::detail {

void SavedModel::require_sizes(const Shape& shape, const std::vector<std::size_t>& ranks,
                               std::size_t weight_count) const {
  if (weights.size() != weight_count ||
      !std::ranges::equal(factors, shape, {}, &Matrix<double>::rows) ||
      !std::ranges::equal(factors, ranks, {}, &Matrix<double>::cols))
    refuse("the file is corrupt: its model has other sizes than its fit");
}

void SavedState::keep_resized(std::vector<double>& items) {
  std::uint64_t count = items.size();
  keep(&count);
  if (cursor_) {
    items = cursor_->next<double>(count);
  } else {
    keep(items.data(), count);
  }
}

void SavedState::keep_resized(std::vector<Matrix<double>>& matrices) {
  std::uint64_t count = matrices.size();
  keep(&count);
  for (std::size_t i = 0; i < count; ++i) {
    std::uint32_t sides[2] = {};
    if (!cursor_) {
      sides[0] = static_cast<std::uint32_t>(matrices[i].rows());
      sides[1] = static_cast<std::uint32_t>(matrices[i].cols());
    }
    keep(sides, 2);
    const std::uint64_t size = std::uint64_t{sides[0]} * sides[1];
    if (cursor_ && size > cursor_->remaining() / sizeof(double)) refuse("the file is truncated");
    if (cursor_) {
      matrices.resize(i);
      matrices.emplace_back(sides[0], sides[1]);
    }
    keep(matrices[i].data(), size);
  }
}

void SavedState::keep_resized(std::string& bytes) {
  std::uint64_t count = bytes.size();
  keep(&count);
  if (cursor_ && count > cursor_->remaining()) refuse("the file is truncated");
  bytes.resize(count);
  keep(bytes.data(), count);
}

void SavedState::keep_settings(const std::vector<Setting>& settings) {
  // The tensor's norm is rounded differently by different numbers of processes.
  const auto close = [](double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); };
  for (const Setting& setting : settings) {
    std::vector<double> saved = setting.values;
    keep_resized(saved);
    if (!std::ranges::equal(saved, setting.values, close))
      refuse("it was saved by a fit with another ", setting.name);
  }
}

SavedState SavedState::reading(std::string_view bytes) {
  SavedState state;
  state.cursor_.emplace(SharedBytes::make(
      bytes.size(), [&](std::byte* room) { std::memcpy(room, bytes.data(), bytes.size()); }));
  return state;
}

std::optional<OpenCheckpoint> open_checkpoint(const Path& path, Team& team) {
  StoredCheckpoint file;
  if (team.leads() && std::filesystem::exists(path)) file = read_checkpoint(path);
  const Buffer<std::byte> all = team.gather<std::byte>({file.state.data.get(), file.state.size});
  if (all.empty()) return std::nullopt;
  file.state = {};
  return OpenCheckpoint{team.gather_one(file.version)[0],
                        SavedState::reading(bytes_of(all.data(), all.size()))};
}

}  // namespace modeweave::detail
