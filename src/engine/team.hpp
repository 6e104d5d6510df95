// The processes that share a fit. All make the same calls in the same order.
#pragma once

#include <cstring>
#include <exception>
#include <numeric>
#include <span>
#include <vector>

#include "modeweave/communicator.hpp"

namespace modeweave::detail {

// Each exchange begins by asking whether any process has failed. One that has goes straight to that
// question, so the others hear of it instead of waiting for ever.
class Team {
 public:
  using Counts = std::vector<std::size_t>;

  // This process alone.
  Team() = default;
  explicit Team(Communicator& link) : link_(link.size() > 1 ? &link : nullptr) {}

  [[nodiscard]] std::size_t size() const { return link_ != nullptr ? link_->size() : 1; }
  [[nodiscard]] std::size_t rank() const { return link_ != nullptr ? link_->rank() : 0; }
  [[nodiscard]] bool leads() const { return rank() == 0; }
  // Where this process's even shard of `count` things begins, or a later process's.
  [[nodiscard]] std::uint64_t shard_start(std::uint64_t count, std::size_t later = 0) const {
    return count / size() * (rank() + later) + std::min(count % size(), rank() + later);
  }

  // Runs all work that may exchange. If it throws anywhere, all throw the first process's error.
  template <class Body>
  auto run(const Body& body) {
    try {
      auto result = body();
      check_others();
      return result;
    } catch (...) {
      if (link_ != nullptr && !failed_) report_failure();
      throw;
    }
  }

  void sum(std::span<double> values);
  double sum(double value) {
    sum({&value, 1});
    return value;
  }

  // Sends each process its count of items, in order. `in` has room for what they send back. An item
  // is `width` of T.
  template <class T>
  void exchange(const T* out, const Counts& out_counts, T* in, const Counts& in_counts,
                std::size_t width = 1) {
    static_assert(sizeof(T) % 4 == 0);
    transfer(out, parts_of(out_counts, width * sizeof(T)), in,
             parts_of(in_counts, width * sizeof(T)));
  }
  // How many items each process has for this one.
  Counts exchange_counts(const Counts& out_counts);

  // Everyone's items, in the order of their ranks.
  template <class T>
  Buffer<T> gather(std::span<const T> mine) {
    const Counts counts = exchange_counts(Counts(size(), mine.size()));
    Buffer<T> all(std::reduce(counts.begin(), counts.end()));
    transfer(mine.data(), same_for_all(mine.size_bytes()), all.data(), parts_of(counts, sizeof(T)));
    return all;
  }
  template <class T>
  Buffer<T> gather_one(const T& mine) {
    return gather<T>({&mine, 1});
  }

 private:
  using Parts = Communicator::Parts;

  static Parts parts_of(const Counts& counts, std::size_t item_bytes);
  [[nodiscard]] Parts same_for_all(std::size_t bytes) const;
  void transfer(const void* out, const Parts& out_parts, void* in, const Parts& in_parts);
  void check_others();
  void report_failure();
  void throw_first_failure(const std::exception_ptr& mine);

  Communicator* link_ = nullptr;
  bool failed_ = false;
};

}  // namespace modeweave::detail
