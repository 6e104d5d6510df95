#include "backends/distributed/row_routes.hpp"

#include "core/random.hpp"

namespace modeweave::detail {
namespace {

struct Row {
  Index index;
  Index row;
};

// By index.
std::vector<Row> touched_rows(const Bitif& shard, std::size_t level) {
  std::vector<bool> touched(shard.levels[level].rows());
  Index rows[kBlockRoom];
  for (std::size_t b = 0; b < shard.blocks(); ++b) {
    for (const Index row : std::span(rows, shard.block(b).distinct_indices(level, rows)))
      touched[row] = true;
  }
  std::vector<Row> found;
  for (Index row = 0; row < touched.size(); ++row) {
    if (touched[row]) found.push_back({shard.levels[level].index_of(row), row});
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

  // Takes an answer for each index received, and gives one for each row sent.
  std::vector<Index> answer(const std::vector<Index>& answers, Team& team) const {
    std::vector<Index> theirs(sent.size());
    team.exchange(answers.data(), received_counts, theirs.data(), sent_counts);
    return theirs;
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

// Adds each row to one side of its round.
void add_to_rounds(const std::vector<Index>& rows, const Team::Counts& counts,
                   const std::vector<Index>& round_numbers, Route ExchangeRound::* side,
                   std::vector<ExchangeRound>& rounds) {
  for (ExchangeRound& round : rounds) (round.*side).counts.resize(counts.size());
  for (std::size_t process = 0, i = 0; process < counts.size(); ++process) {
    for (const std::size_t end = i + counts[process]; i < end; ++i) {
      Route& route = rounds[round_numbers[i]].*side;
      route.rows.push_back(rows[i]);
      ++route.counts[process];
    }
  }
}

}  // namespace

RowRoutes::RowRoutes(const Bitif& shard, std::size_t level, std::size_t round_ghosts, Team& team)
    : owned(shard.levels[level].rows()) {
  const std::vector<Row> touched = touched_rows(shard, level);
  std::vector<std::vector<Row>> by_judge(team.size());
  for (const Row& row : touched) by_judge[row.index % team.size()].push_back(row);
  const Mail claims(by_judge, team);
  const std::vector<Index> owners =
      claims.answer(settle_claims(claims, shard.levels[level].dimension, team.size()), team);

  std::vector<std::vector<Row>> by_owner(team.size());
  for (std::size_t i = 0; i < owners.size(); ++i) by_owner[owners[i]].push_back(claims.sent[i]);
  for (const Row& row : std::exchange(by_owner[team.rank()], {})) owned[row.row] = true;
  // Both ends number rows by frequency, so this order is nearly sequential for the owner too.
  for (std::vector<Row>& rows : by_owner) std::ranges::sort(rows, {}, &Row::row);
  const Mail requests(by_owner, team);
  std::vector<Index> ghost_rows;
  for (const Row& row : requests.sent) ghost_rows.push_back(row.row);
  ghosts = ghost_rows.size();
  std::vector<Index> owned_rows;
  std::vector<Index> ghost_counts(owned.size());
  for (const Index index : requests.received) {
    owned_rows.push_back(std::ranges::lower_bound(touched, index, {}, &Row::index)->row);
    ++ghost_counts[owned_rows.back()];
  }

  rounds.resize(std::ranges::max(team.gather_one(ceil_div(owned_rows.size(), round_ghosts))));
  std::vector<Index> round_of_row(owned.size());
  std::size_t ghosts_before = 0;
  for (Index row = 0; row < owned.size(); ++row) {
    if (ghost_counts[row] != 0) {
      round_of_row[row] = static_cast<Index>(ghosts_before * rounds.size() / owned_rows.size());
      rounds[round_of_row[row]].owned_once.push_back(row);
      ghosts_before += ghost_counts[row];
    } else if (owned[row]) {
      unshared.push_back(row);
    }
  }
  std::vector<Index> numbers;
  for (const Index row : owned_rows) numbers.push_back(round_of_row[row]);
  add_to_rounds(owned_rows, requests.received_counts, numbers, &ExchangeRound::owned, rounds);
  add_to_rounds(ghost_rows, requests.sent_counts, requests.answer(numbers, team),
                &ExchangeRound::ghosts, rounds);
}

}  // namespace modeweave::detail
