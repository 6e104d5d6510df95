#include "mpi/row_exchange.hpp"

#include "core/random.hpp"
#include "core/simd.hpp"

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

  for (const Index row : borrowed_.rows)
    borrowed_stays_.push_back({row, static_cast<Index>(borrowed_stays_.size())});
  std::ranges::sort(borrowed_stays_, {}, &Stay::row);
  std::vector<Index> places(level_.rows());
  for (const Index row : lent_.rows) places[row] = 1;
  for (Index row = 0; row < places.size(); ++row) {
    if (places[row] != 0)
      lent_stays_.push_back({row, places[row] = static_cast<Index>(lent_stays_.size())});
  }
  for (const Index row : lent_.rows) loan_places_.push_back(places[row]);
}

template <class T>
Rows<T> RowExchange::prepare(Room<T>& room, std::size_t rank) const {
  const auto grow = [](Buffer<T>& buffer, std::size_t size) {
    if (buffer.size() < size) buffer = Buffer<T>(size);
  };
  room.rank = rank;
  grow(room.borrowed, borrowed() * rank);
  grow(room.loans, lent_.rows.size() * rank);
  grow(room.lent, lent_stays_.size() * padded_stride<T>(rank));
  return {room.lent.data(), lent_stays_.size(), padded_stride<T>(rank)};
}

template <class T>
void RowExchange::set_aside(std::size_t first_row, Rows<T> sums, Room<T>& room) const {
  const auto move = [&](const std::vector<Stay>& stays, T* out, std::size_t width) {
    const auto first = std::ranges::lower_bound(stays, first_row, {}, &Stay::row);
    const auto last = std::ranges::lower_bound(stays, first_row + sums.count, {}, &Stay::row);
    vectorized([=] {
      for (auto stay = first; stay != last; ++stay) {
        T* const from = sums[stay->row - first_row];
        T* const to = out + stay->place * width;
#pragma omp simd
        for (std::size_t r = 0; r < width; ++r) to[r] = std::exchange(from[r], T{0});
      }
    });
  };
  move(borrowed_stays_, room.borrowed.data(), room.rank);
  move(lent_stays_, room.lent.data(), sums.stride);
}

template <class T>
void RowExchange::send(const Buffer<T>& out, const Route& from, Buffer<T>& in, const Route& to,
                       std::size_t rank) const {
  const auto numbers = [rank](Team::Counts counts) {
    for (std::size_t& count : counts) count *= rank;
    return counts;
  };
  team_.exchange(out.data(), numbers(from.counts), in.data(), numbers(to.counts));
}

template <class T>
void RowExchange::sum_at_owners(Room<T>& room) const {
  send(room.borrowed, borrowed_, room.loans, lent_, room.rank);
  vectorized([this, rank = room.rank, loans = room.loans.data(), lent = room.lent.data()] {
    for (std::size_t i = 0; i < loan_places_.size(); ++i) {
      T* const sum = lent + loan_places_[i] * padded_stride<T>(rank);
#pragma omp simd
      for (std::size_t r = 0; r < rank; ++r) sum[r] += loans[i * rank + r];
    }
  });
}

template <class T>
void RowExchange::put_back(const Room<T>& room, Rows<T> rows) const {
  for (const Stay& stay : lent_stays_)
    std::copy_n(&room.lent[stay.place * rows.stride], rows.stride, rows[stay.row]);
}

template <class T>
void RowExchange::update_borrowers(Rows<T> factor, Room<T>& room, int threads) const {
  const std::size_t rank = room.rank;
  parallel_chunks(lent_.rows.size(), kRowGrain, threads, [&](auto, auto begin, auto end) {
    for (std::size_t i = begin; i < end; ++i)
      std::copy_n(factor[lent_.rows[i]], rank, &room.loans[i * rank]);
  });
  send(room.loans, lent_, room.borrowed, borrowed_, rank);
  parallel_chunks(borrowed(), kRowGrain, threads, [&](auto, auto begin, auto end) {
    for (std::size_t i = begin; i < end; ++i)
      std::copy_n(&room.borrowed[i * rank], rank, factor[borrowed_.rows[i]]);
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

#define MODEWEAVE_INSTANTIATE(T)                                              \
  template Rows<T> RowExchange::prepare(Room<T>&, std::size_t) const;         \
  template void RowExchange::set_aside(std::size_t, Rows<T>, Room<T>&) const; \
  template void RowExchange::sum_at_owners(Room<T>&) const;                   \
  template void RowExchange::put_back(const Room<T>&, Rows<T>) const;         \
  template void RowExchange::update_borrowers(Rows<T>, Room<T>&, int) const;  \
  template void RowExchange::complete(Matrix<T>&) const;
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
