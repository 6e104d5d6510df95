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

  // Leaves the borrowed rows zero. `room` is for the messages.
  template <class T>
  void sum_at_owners(Rows<T> sums, std::size_t rank, Buffer<T>& room, int threads) const;
  template <class T>
  void update_borrowers(Rows<T> factor, std::size_t rank, Buffer<T>& room, int threads) const;

  // Fills in the rows that other processes own, in a factor by the user's indices.
  template <class T>
  void complete(Matrix<T>& factor) const;

 private:
  // Local rows, grouped by the process at the other end.
  struct Route {
    std::vector<Index> rows;
    Team::Counts counts;
  };

  template <class T>
  const T* send(Rows<T> from, std::size_t rank, const Route& out, const Route& in, bool clear,
                Buffer<T>& room, int threads) const;

  const Level& level_;
  Team& team_;
  std::vector<bool> owned_;
  Route borrowed_;
  Route lent_;
};

}  // namespace modeweave::detail
