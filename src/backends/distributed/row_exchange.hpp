// A row's owner gets the other processes' partial sums, and sends them the new row. This goes in
// rounds, so that a row and its messages stay in cache from its sum to its return.
#pragma once

#include "backends/distributed/row_routes.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

template <class T>
class RowExchange {
 public:
  RowExchange(std::size_t rank, Team& team, int threads)
      : rank_(rank), team_(team), threads_(threads) {}

  [[nodiscard]] std::size_t round_ghosts() const;

  // Leaves the ghost rows zero.
  void sum_at_owners(const ExchangeRound& round, Rows<T> sums);
  void update_ghosts(const ExchangeRound& round, Rows<T> factor);

  // Fills in the rows that other processes own, in a factor by the user's indices.
  void complete(const Level& level, const std::vector<bool>& owned, Matrix<T>& factor);

 private:
  // Calls pack(row, message) on `from`, and then unpack(row, message) on `to`.
  template <class Pack, class Unpack>
  void send(Rows<T> rows, const Route& from, const Pack& pack, const Route& to,
            const Unpack& unpack, int unpackers);

  std::size_t rank_;
  Team& team_;
  int threads_;
  Buffer<T> out_;  // Messages have no padding.
  Buffer<T> in_;
};

}  // namespace modeweave::detail
