// A fit's state in a file, which knows its own fit from any other.
#pragma once

#include "engine/team.hpp"
#include "solve/solver.hpp"

namespace modeweave::detail {

// What a fit must share with a checkpoint to resume from it. A refusal names the first that
// differs.
using Identity = std::vector<std::pair<std::string, std::vector<double>>>;

template <class... Numbers>
std::vector<double> numbers(Numbers... each) {
  return {static_cast<double>(each)...};
}
inline std::vector<double> halves(std::uint64_t word) {
  return numbers(word >> 32, word & 0xFFFFFFFF);
}

struct Checkpoint {
  Path path = {};
  bool resumes = false;
  std::function<Identity(const Solver&)> identity = {};
  const Bitif* cells = nullptr;  // Version 1 goes by their numbering.

  // The first process writes and reads for all. The state is empty if there is no such file.
  void write(State state, const Solver& solver, Team& team) const;
  [[nodiscard]] State read(const Solver& solver, Team& team) const;
};

// Each gives today's state. `scale` is what the engine multiplies the values by.
State from_version_1(ByteCursor& file, double scale, const Bitif* cells, const Team& team);
State from_version_2(ByteCursor& file);

}  // namespace modeweave::detail
