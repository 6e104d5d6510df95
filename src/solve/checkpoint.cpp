#include "solve/checkpoint.hpp"

#include "io/checkpoint_file.hpp"

namespace modeweave::detail {

void Checkpoint::write(State state, const Solver& solver, Team& team) const {
  const Archive archive = Archive::saving(state, true).in("fit");
  for (auto& [name, values] : identity(solver)) archive(name, values);
  if (team.leads()) write_checkpoint(path, [&](const ByteSink& sink) { write_state(state, sink); });
}

State Checkpoint::read(const Solver& solver, Team& team) const {
  StoredCheckpoint file;
  if (team.leads() && std::filesystem::exists(path)) file = read_checkpoint(path);
  const Buffer<std::byte> all = team.gather<std::byte>({file.state.data.get(), file.state.size});
  if (all.empty()) return {};
  ByteCursor cursor(
      SharedBytes::make(all.size(), [&](std::byte* room) { std::ranges::copy(all, room); }));
  const std::uint32_t version = team.gather_one(file.version)[0];
  State state = version == 1   ? from_version_1(cursor, solver.value_scale(), cells, team)
                : version == 2 ? from_version_2(cursor)
                               : read_state(cursor);
  // The tensor's norm is rounded differently by different numbers of processes.
  const auto close = [](double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); };
  const Archive archive = Archive::loading(state).in("fit");
  for (const auto& [name, values] : identity(solver)) {
    std::vector<double> saved;
    archive(name, saved);
    if (archive.has(name) && !std::ranges::equal(saved, values, close))
      refuse("it was saved by a fit with another ", name);
  }
  return state;
}

}  // namespace modeweave::detail
