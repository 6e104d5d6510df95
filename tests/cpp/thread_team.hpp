// Threads that stand in for MPI's processes. test_mpi.py runs real ones.
#pragma once

#include <barrier>
#include <cstring>
#include <future>

#include "modeweave/communicator.hpp"

namespace modeweave::testing {

class ThreadMember final : public detail::Communicator {
 public:
  struct Board {
    explicit Board(int size) : meeting(size), data(size), parts(size) {}

    std::barrier<> meeting;
    std::vector<const void*> data;
    std::vector<const Parts*> parts;
  };

  ThreadMember(Board& board, int rank) : board_(board), rank_(rank) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(board_.data.size()); }

  void sum(std::span<double> values) override {
    board_.data[rank_] = values.data();
    board_.meeting.arrive_and_wait();
    std::vector<double> totals(values.size());
    for (const void* other : board_.data) {
      for (std::size_t i = 0; i < totals.size(); ++i)
        totals[i] += static_cast<const double*>(other)[i];
    }
    board_.meeting.arrive_and_wait();
    std::ranges::copy(totals, values.begin());
  }

  void exchange(std::span<const std::byte> out, const Parts& out_parts, std::span<std::byte> in,
                const Parts& in_parts) override {
    board_.data[rank_] = out.data();
    board_.parts[rank_] = &out_parts;
    board_.meeting.arrive_and_wait();
    for (int other = 0; other < size(); ++other) {
      std::copy_n(static_cast<const std::byte*>(board_.data[other]) +
                      4L * board_.parts[other]->offsets[rank_],
                  4L * in_parts.counts[other], in.data() + 4L * in_parts.offsets[other]);
    }
    board_.meeting.arrive_and_wait();
  }

 private:
  Board& board_;
  int rank_;
};

// Calls body(communicator) on each member, and gives the last one's result.
template <class Body>
auto on_team(int size, const Body& body) {
  ThreadMember::Board board(size);
  std::vector<std::future<decltype(body(std::declval<ThreadMember&>()))>> results;
  for (int rank = 0; rank < size; ++rank) {
    results.push_back(std::async(std::launch::async, [&, rank] {
      ThreadMember member(board, rank);
      return body(member);
    }));
  }
  return results.back().get();
}

}  // namespace modeweave::testing
