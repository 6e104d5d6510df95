#include "solve/checkpoint.hpp"

#include <cmath>

#include "io/checkpoint_file.hpp"
#include "solve/loop.hpp"

namespace modeweave::detail {
namespace {

void keep_settings(SavedState& state, const std::vector<Setting>& settings) {
  // The tensor's norm is rounded differently by different numbers of processes.
  const auto close = [](double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); };
  for (const Setting& setting : settings) {
    std::vector<double> saved = setting.values;
    state.keep_resized(saved);
    if (!std::ranges::equal(saved, setting.values, close))
      refuse("it was saved by a fit with another ", setting.name);
  }
}

std::uint64_t keep_model(SavedState& state, SavedModel& model) {
  std::uint64_t layout = kStateLayout;
  state.keep_resized(model.weights);
  state.keep_resized(model.factors);
  state.keep(&layout);
  return layout;
}

std::vector<double> restore(Method& method, SavedState state, std::uint32_t version) {
  keep_settings(state, method.settings(version));
  std::vector<double> history;
  state.keep_resized(history);
  if (history.empty()) refuse("the file is corrupt: it has no history");
  if (version == 1) {
    method.migrate(*state.cursor());
  } else {
    SavedModel model;
    const bool has_state = keep_model(state, model) == kStateLayout;
    method.restore_model(std::move(model));
    if (has_state) method.keep_state(state);
  }
  method.reopen(history);
  return history;
}

}  // namespace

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

void save_checkpoint(Method& method, std::vector<double> history, const Path& path, Team& team) {
  SavedState state;
  keep_settings(state, method.settings(kCheckpointVersion));
  state.keep_resized(history);
  {
    SavedModel model = method.save_model();
    keep_model(state, model);
  }
  method.keep_state(state);
  if (team.leads()) write_checkpoint(path, state.bytes());
}

std::vector<double> resume(Method& method, const Path& path, Team& team) {
  try {
    StoredCheckpoint file;
    if (team.leads() && std::filesystem::exists(path)) file = read_checkpoint(path);
    const auto all = std::make_shared<Buffer<std::byte>>(
        team.gather<std::byte>({file.state.data.get(), file.state.size}));
    if (all->empty()) return {};
    return restore(method, SavedState(ByteCursor({{all, all->data()}, all->size()})),
                   team.gather_one(file.version)[0]);
  } catch (const std::invalid_argument& error) {
    refuse("cannot resume from ", path.string(), ": ", error.what());
  }
}

}  // namespace modeweave::detail
