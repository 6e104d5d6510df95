// One mode's rows, among the processes whose nonzeros touch them. One of those owns each row: it
// gets the others' partial sums, and sends them the new row.
#pragma once

#include "kernels/team.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

class RowExchange {
 public:
  RowExchange(const Bitif& share, std::size_t mode, Team& team);

  [[nodiscard]] const std::vector<bool>& owned() const { return owned_; }
  // The rows that this process touches but does not own.
  [[nodiscard]] std::size_t borrowed() const { return borrowed_.rows.size(); }

  // Memory that every mode's exchange can use in turn.
  template <class T>
  struct Room {
    std::size_t rank = 0;
    Buffer<T> borrowed;  // Messages, with no padding.
    Buffer<T> loans;
    Buffer<T> lent;  // Each lent row once, padded.
  };

  // Comes before the calls below. Gives the place of the lent rows' sums.
  template <class T>
  Rows<T> prepare(Room<T>& room, std::size_t rank) const;
  // Moves the borrowed and lent rows of a stretch into the room, and leaves zeros.
  template <class T>
  void set_aside(std::size_t first_row, Rows<T> sums, Room<T>& room) const;
  template <class T>
  void sum_at_owners(Room<T>& room) const;
  // The lent rows.
  template <class T>
  void put_back(const Room<T>& room, Rows<T> rows) const;
  template <class T>
  void update_borrowers(Rows<T> factor, Room<T>& room, int threads) const;

  // Fills in the rows that other processes own, in a factor by the user's indices.
  template <class T>
  void complete(Matrix<T>& factor) const;

 private:
  // Local rows, grouped by the process at the other end.
  struct Route {
    std::vector<Index> rows;
    Team::Counts counts;
  };

  // A row, and its place in the room.
  struct Stay {
    Index row;
    Index place;
  };

  template <class T>
  void send(const Buffer<T>& out, const Route& from, Buffer<T>& in, const Route& to,
            std::size_t rank) const;

  const Level& level_;
  Team& team_;
  std::vector<bool> owned_;
  Route borrowed_;
  Route lent_;
  std::vector<Stay> borrowed_stays_;  // Both by row.
  std::vector<Stay> lent_stays_;
  std::vector<Index> loan_places_;  // For each of lent_'s rows.
};

}  // namespace modeweave::detail
