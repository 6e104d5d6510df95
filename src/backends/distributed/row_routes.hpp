// Which of one mode's rows travel between the processes whose nonzeros touch them. One of those
// owns each row, and lends it to the others.
#pragma once

#include "engine/team.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Local rows, grouped by the process at the other end.
struct Route {
  std::vector<Index> rows;
  Team::Counts counts;
};

// All the loans of a row fall in one round.
struct LoanRound {
  Route borrowed;
  Route lent;
  std::vector<Index> lent_once;  // Ascending.
};

struct RowRoutes {
  // Every process gets as many rounds, each with about `round_loans` loans or fewer.
  RowRoutes(const Bitif& share, std::size_t level, std::size_t round_loans, Team& team);

  std::vector<bool> owned;
  std::vector<Index> unshared;  // Ascending.
  std::size_t borrowed = 0;
  std::vector<LoanRound> rounds;
};

}  // namespace modeweave::detail
