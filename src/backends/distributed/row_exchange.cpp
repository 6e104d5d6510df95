#include "backends/distributed/row_exchange.hpp"

#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

// Calls visit(number, message) on each number of the listed rows, and its place in the messages.
template <class T, class Visit>
void pair_with_messages(Rows<T> rows, std::span<const Index> listed, std::size_t rank,
                        Buffer<T>& messages, int threads, const Visit& visit) {
  const std::size_t grain =
      std::max<std::size_t>(256, ceil_div(listed.size(), static_cast<std::size_t>(threads)));
  parallel_chunks(listed.size(), grain, threads, [&](auto, auto begin, auto end) {
    vectorized([=, first = messages.data()] {
      for (std::size_t i = begin; i < end; ++i) {
        rows.prefetch_ahead(listed, i);
        T* const row = rows[listed[i]];
        T* const message = first + i * rank;
#pragma omp simd
        for (std::size_t r = 0; r < rank; ++r) visit(row[r], message[r]);
      }
    });
  });
}

}  // namespace

template <class T>
std::size_t RowExchange<T>::round_ghosts() const {
  constexpr std::size_t kCachedBytes = 2 << 20;
  // Shorter messages would cost more in latency than the cache saves.
  constexpr std::size_t kMessageBytes = 64 << 10;
  return ceil_div(
      std::max(kCachedBytes * static_cast<std::size_t>(threads_), kMessageBytes * team_.size()),
      rank_ * sizeof(T));
}

template <class T>
template <class Pack, class Unpack>
void RowExchange<T>::send(Rows<T> rows, const Route& from, const Pack& pack, const Route& to,
                          const Unpack& unpack, int unpackers) {
  out_.resize(std::max(out_.size(), from.rows.size() * rank_));
  in_.resize(std::max(in_.size(), to.rows.size() * rank_));
  pair_with_messages(rows, from.rows, rank_, out_, threads_, pack);
  team_.exchange(out_.data(), from.counts, in_.data(), to.counts, rank_);
  pair_with_messages(rows, to.rows, rank_, in_, unpackers, unpack);
  // Another core has just read out_, so packing into it again would wait for each of its lines.
  std::swap(out_, in_);
}

template <class T>
void RowExchange<T>::sum_at_owners(const ExchangeRound& round, Rows<T> sums) {
  const auto take = [](T& sum, T& message) { message = std::exchange(sum, T{0}); };
  const auto add = [](T& sum, T message) { sum += message; };
  // One thread adds, since a row may have several ghosts.
  send(sums, round.ghosts, take, round.owned, add, 1);
}

template <class T>
void RowExchange<T>::update_ghosts(const ExchangeRound& round, Rows<T> factor) {
  const auto read = [](T number, T& message) { message = number; };
  const auto write = [](T& number, T message) { number = message; };
  send(factor, round.owned, read, round.ghosts, write, threads_);
}

template <class T>
void RowExchange<T>::complete(const Level& level, const std::vector<bool>& owned,
                              Matrix<T>& factor) {
  std::vector<Index> mine;
  for (std::size_t row = 0; row < owned.size(); ++row) {
    if (owned[row]) mine.push_back(level.index_of(row));
  }
  const Rows<T> rows{factor.data(), factor.rows(), rank_};
  const std::size_t round =
      ceil_div(std::ranges::min(team_.gather_one(round_ghosts())), team_.size());
  const std::size_t most = std::ranges::max(team_.gather_one(mine.size()));
  out_.resize(round * rank_);
  for (std::size_t first = 0; first < most; first += round) {
    const auto left = std::span(mine).subspan(std::min(first, mine.size()));
    const auto indices = left.first(std::min(round, left.size()));
    pair_with_messages(rows, indices, rank_, out_, threads_,
                       [](T number, T& message) { message = number; });
    const Buffer<Index> all_indices = team_.gather<Index>(indices);
    Buffer<T> all_rows = team_.gather<T>({out_.data(), indices.size() * rank_});
    pair_with_messages(rows, all_indices, rank_, all_rows, threads_,
                       [](T& number, T message) { number = message; });
  }
}

template class RowExchange<float>;
template class RowExchange<double>;

}  // namespace modeweave::detail
