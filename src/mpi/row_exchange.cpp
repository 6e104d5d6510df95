#include "mpi/row_exchange.hpp"

#include "core/random.hpp"

namespace modeweave::detail {
namespace {

struct Row {
  Index index;
  Index row;
};

// By index.
std::vector<Row> touched_rows(const Bitif& share, std::size_t level) {
  std::vector<bool> touched(share.levels[level].rows());
  Index rows[kBlockRoom];
  for (std::size_t b = 0; b < share.blocks(); ++b) {
    for (const Index row : std::span(rows, share.block(b).distinct_indices(level, rows)))
      touched[row] = true;
  }
  std::vector<Row> found;
  for (Index row = 0; row < touched.size(); ++row) {
    if (touched[row]) found.push_back({share.levels[level].index_of(row), row});
  }
  std::ranges::sort(found, {}, &Row::index);
  return found;
}

// Rows grouped by the process that each is for, and the indices that the others have for this one.
struct Mail {
  std::vector<Row> sent;
  Team::Counts sent_counts;
  std::vector<Index> received;
  Team::Counts received_counts;

  Mail(const std::vector<std::vector<Row>>& by_process, Team& team) {
    std::vector<Index> indices;
    for (const std::vector<Row>& rows : by_process) {
      sent_counts.push_back(rows.size());
      sent.insert(sent.end(), rows.begin(), rows.end());
    }
    for (const Row& row : sent) indices.push_back(row.index);
    received_counts = team.exchange_counts(sent_counts);
    received.resize(std::reduce(received_counts.begin(), received_counts.end()));
    team.exchange(indices.data(), sent_counts, received.data(), received_counts);
  }
};

// Of the processes that claim an index, the one that draws the highest lot owns it.
std::vector<Index> settle_claims(const Mail& claims, Index dimension, std::size_t processes) {
  constexpr Index kNobody = ~Index{0};
  std::vector<Index> owners(dimension / processes + 1, kNobody);
  const Index* index = claims.received.data();
  for (Index process = 0; process < processes; ++process) {
    for (std::size_t i = 0; i < claims.received_counts[process]; ++i, ++index) {
      Index& owner = owners[*index / processes];
      if (owner == kNobody || mix(mix(*index) + process) > mix(mix(*index) + owner))
        owner = process;
    }
  }
  std::vector<Index> answers;
  for (const Index claimed : claims.received) answers.push_back(owners[claimed / processes]);
  return answers;
}

}  // namespace

RowExchange::RowExchange(const Bitif& share, std::size_t mode, Team& team)
    : level_(share.levels[share.level_of(mode)]), team_(team), owned_(level_.rows()) {
  const std::vector<Row> touched = touched_rows(share, share.level_of(mode));
  std::vector<std::vector<Row>> by_judge(team.size());
  for (const Row& row : touched) by_judge[row.index % team.size()].push_back(row);
  const Mail claims(by_judge, team);
  std::vector<Index> owners(touched.size());
  team.exchange(settle_claims(claims, level_.dimension, team.size()).data(), claims.received_counts,
                owners.data(), claims.sent_counts);

  std::vector<std::vector<Row>> by_owner(team.size());
  for (std::size_t i = 0; i < owners.size(); ++i) by_owner[owners[i]].push_back(claims.sent[i]);
  for (const Row& row : std::exchange(by_owner[team.rank()], {})) owned_[row.row] = true;
  // Both ends number rows by frequency, so this order is nearly sequential for the owner too.
  for (std::vector<Row>& rows : by_owner) std::ranges::sort(rows, {}, &Row::row);
  const Mail loans(by_owner, team);
  borrowed_.counts = loans.sent_counts;
  for (const Row& row : loans.sent) borrowed_.rows.push_back(row.row);
  lent_.counts = loans.received_counts;
  for (const Index index : loans.received)
    lent_.rows.push_back(std::ranges::lower_bound(touched, index, {}, &Row::index)->row);
}

template <class T>
const T* RowExchange::send(Rows<T> from, std::size_t rank, const Route& out, const Route& in,
                           bool clear, Buffer<T>& room, int threads) const {
  room.resize(std::max(room.size(), (out.rows.size() + in.rows.size()) * rank));
  parallel_chunks(out.rows.size(), kRowGrain, threads, [&](auto, auto begin, auto end) {
    for (std::size_t i = begin; i < end; ++i) {
      T* const row = from[out.rows[i]];
      std::copy_n(row, rank, &room[i * rank]);
      if (clear) std::fill_n(row, rank, T{0});
    }
  });
  const auto numbers = [rank](Team::Counts counts) {
    for (std::size_t& count : counts) count *= rank;
    return counts;
  };
  T* const arrived = room.data() + out.rows.size() * rank;
  team_.exchange(room.data(), numbers(out.counts), arrived, numbers(in.counts));
  return arrived;
}

template <class T>
void RowExchange::sum_at_owners(Rows<T> sums, std::size_t rank, Buffer<T>& room,
                                int threads) const {
  const T* part = send(sums, rank, borrowed_, lent_, true, room, threads);
  for (const Index row : lent_.rows) {
    T* const sum = sums[row];
    for (std::size_t r = 0; r < rank; ++r) sum[r] += part[r];
    part += rank;
  }
}

template <class T>
void RowExchange::update_borrowers(Rows<T> factor, std::size_t rank, Buffer<T>& room,
                                   int threads) const {
  const T* const rows = send(factor, rank, lent_, borrowed_, false, room, threads);
  parallel_chunks(borrowed(), kRowGrain, threads, [&](auto, auto begin, auto end) {
    for (std::size_t i = begin; i < end; ++i)
      std::copy_n(rows + i * rank, rank, factor[borrowed_.rows[i]]);
  });
}

template <class T>
void RowExchange::complete(Matrix<T>& factor) const {
  std::vector<Index> mine;
  for (std::size_t row = 0; row < owned_.size(); ++row) {
    if (owned_[row]) mine.push_back(level_.index_of(row));
  }
  // In rounds, so that the messages stay small beside the factor.
  const std::size_t rank = factor.cols();
  const std::size_t round = std::max<std::size_t>(1, (std::size_t{1} << 20) / rank / team_.size());
  const std::size_t most = std::ranges::max(team_.gather_one(mine.size()));
  for (std::size_t first = 0; first < most; first += round) {
    const auto left = std::span(mine).subspan(std::min(first, mine.size()));
    const auto indices = left.first(std::min(round, left.size()));
    std::vector<T> rows;
    for (const Index index : indices)
      rows.insert(rows.end(), &factor(index, 0), &factor(index, 0) + rank);
    const Buffer<Index> all_indices = team_.gather<Index>(indices);
    const Buffer<T> all_rows = team_.gather<T>(rows);
    for (std::size_t i = 0; i < all_indices.size(); ++i)
      std::copy_n(&all_rows[i * rank], rank, &factor(all_indices[i], 0));
  }
}

#define MODEWEAVE_INSTANTIATE(T)                                                            \
  template void RowExchange::sum_at_owners(Rows<T>, std::size_t, Buffer<T>&, int) const;    \
  template void RowExchange::update_borrowers(Rows<T>, std::size_t, Buffer<T>&, int) const; \
  template void RowExchange::complete(Matrix<T>&) const;
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)

}  // namespace modeweave::detail
