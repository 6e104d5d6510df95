// Which of one mode's rows travel between the processes whose nonzeros touch them. One of those
// owns each row, and the others hold ghosts of it.
#pragma once

#include "engine/team.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Local rows, grouped by the process at the other end.
struct Route {
  std::vector<Index> rows;
  Team::Counts counts;
};

// All the ghosts of a row fall in one round.
struct ExchangeRound {
  Route ghosts;
  Route owned;
  std::vector<Index> owned_once;  // Ascending.
};

struct RowRoutes {
  // Every process gets as many rounds, each with about `round_ghosts` ghosts or fewer.
  RowRoutes(const Bitif& shard, std::size_t level, std::size_t round_ghosts, Team& team);

  std::vector<bool> owned;
  std::vector<Index> unshared;  // Ascending.
  std::size_t ghosts = 0;
  std::vector<ExchangeRound> rounds;
};

}  // namespace modeweave::detail
