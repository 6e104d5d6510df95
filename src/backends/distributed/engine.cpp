#include "backends/distributed/engine.hpp"

#include <cmath>

#include "backends/cpu/row_updates.hpp"
#include "backends/cpu/sparse_engine.hpp"
#include "backends/cpu/wide_gram.hpp"
#include "backends/distributed/row_exchange.hpp"
#include "sparse/tiling.hpp"

namespace modeweave::detail {
namespace {

Matrix<double> summed(Matrix<double> own, Team& team, EngineCounts& counts) {
  constexpr std::size_t kMostAtOnce = std::size_t{1} << 26;
  const std::size_t size = own.rows() * own.cols();
  for (std::size_t first = 0; first < size; first += kMostAtOnce)
    team.sum({own.data() + first, std::min(kMostAtOnce, size - first)});
  counts.bytes_exchanged += 2 * size * sizeof(double);
  return own;
}

// Y is a sum over the nonzeros, so each product with it is a sum over the processes.
class DistributedChain final : public TtmChain {
 public:
  DistributedChain(std::unique_ptr<TtmChain> local, std::vector<std::size_t> stored_rows,
                   Team& team, EngineCounts& counts)
      : local_(std::move(local)),
        stored_rows_(std::move(stored_rows)),
        team_(team),
        counts_(counts) {}

  [[nodiscard]] ModeOrder mode_order() const override { return local_->mode_order(); }
  [[nodiscard]] std::size_t stored_rows(std::size_t mode) const override {
    return stored_rows_[mode];
  }
  void set_factor(std::size_t mode, MatrixView<double> factor) override {
    local_->set_factor(mode, factor);
  }
  void leave_out(std::size_t mode, bool keep) override { local_->leave_out(mode, keep); }
  [[nodiscard]] Matrix<double> times(MatrixView<double> rows) override {
    return summed(local_->times(rows), team_, counts_);
  }
  [[nodiscard]] Matrix<double> core() override { return summed(local_->core(), team_, counts_); }

 private:
  std::unique_ptr<TtmChain> local_;
  std::vector<std::size_t> stored_rows_;
  Team& team_;
  EngineCounts& counts_;
};

template <class T>
class DistributedEngine final : public Engine<T> {
 public:
  DistributedEngine(const Bitif& shard, std::size_t rank, Team& team, EngineCounts& counts,
                    int threads)
      : Engine<T>(shard.shape, joint_scale(measure_values(shard, threads), team)),
        share_(shard),
        local_(shard, rank, this->value_scale(), threads),
        rank_(rank),
        team_(team),
        counts_(counts),
        threads_(threads),
        exchange_(std::max<std::size_t>(rank, 1), team, threads) {
    for (std::size_t mode = 0; mode < shard.order(); ++mode)
      routes_.emplace_back(shard, shard.level_of(mode), exchange_.round_ghosts(), team);
  }

  void set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) override {
    local_.set_factor(mode, factor, moment);
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, Moment moment, const T* absent) override {
    Matrix<T> factor = local_.take_factor(mode, moment, absent);
    exchange_.complete(share_.levels[share_.level_of(mode)], routes_[mode].owned, factor);
    return factor;
  }

  UpdateSummary update(std::size_t mode, const RowUpdate& rule, const Bitif* part) override {
    if (std::holds_alternative<Rescale>(rule)) return local_.update(mode, rule, part);
    const auto* linear = std::get_if<LinearSolve>(&rule);
    const auto* posterior = std::get_if<PosteriorStep>(&rule);
    const auto* push = std::get_if<Extrapolation>(&rule);
    UpdateSummary summary = push        ? local_.extrapolate(mode, *push, routes_[mode].owned)
                            : linear    ? solve_in_rounds(mode, *linear)
                            : posterior ? solve_each_row(mode, *posterior, part)
                                        : apply_at_owners(mode, rule);
    if (summary.gram.rows() != 0) team_.sum({summary.gram.data(), rank_ * rank_});
    team_.sum(summary.totals);
    return summary;
  }

  [[nodiscard]] Matrix<double> slice_sums(std::size_t mode, const RowUpdate& rule,
                                          const Bitif* part) override {
    return summed(local_.slice_sums(mode, rule, part), team_, counts_);
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) override {
    std::vector<WideGram> grams;
    for (std::size_t mode = 0; mode < routes_.size(); ++mode)
      grams.push_back(wide_sum(wide_gram(local_.rows(mode), rank_, routes_[mode].owned, threads_)));
    return static_cast<double>(wide_sum({local_.stored_terms(weights)})[0] +
                               squared_norm_of(weights, grams));
  }

  [[nodiscard]] LossSums loss_sum(LossFunction loss, const Bitif* part) override {
    LossSums total{};
    for (const LossSums& own : team_.gather_one(local_.loss_sum(loss, part))) total += own;
    return total;
  }

  void back_up() override { local_.back_up(); }
  void swap_with_backup() override { local_.swap_with_backup(); }

  [[nodiscard]] std::unique_ptr<TtmChain> ttm_chain(const std::vector<std::size_t>& ranks,
                                                    DType precision) override {
    // As one process would count them, which drops a mode's empty slices only if it renumbers it.
    std::vector<std::size_t> stored_rows;
    for (std::size_t mode = 0; mode < routes_.size(); ++mode) {
      const double owned =
          team_.sum(static_cast<double>(std::ranges::count(routes_[mode].owned, true)));
      stored_rows.push_back(share_.shape[mode] > kShortMode ? static_cast<std::size_t>(owned)
                                                            : share_.shape[mode]);
    }
    return std::make_unique<DistributedChain>(local_.ttm_chain(ranks, precision),
                                              std::move(stored_rows), team_, counts_);
  }

 private:
  UpdateSummary solve_in_rounds(std::size_t mode, const LinearSolve& rule) {
    const Rows<T> factor = local_.rows(mode);
    local_.start_solve(mode, rule, routes_[mode].unshared);
    for (const ExchangeRound& round : routes_[mode].rounds) {
      exchange_.sum_at_owners(round, factor);
      local_.solve_rows(mode, round.owned_once);
      exchange_.update_ghosts(round, factor);
    }
    count_traffic(mode, 2 * rank_ * sizeof(T));
    return local_.finish_solve();
  }

  // A ghost row's sums are left zero, so it adds nothing to the totals.
  UpdateSummary apply_at_owners(std::size_t mode, const RowUpdate& rule) {
    const Rows<T> sums = local_.mttkrp(mode, rule);
    for (const ExchangeRound& round : routes_[mode].rounds) exchange_.sum_at_owners(round, sums);
    UpdateSummary summary = local_.apply(mode, rule, sums.data);
    for (const ExchangeRound& round : routes_[mode].rounds)
      exchange_.update_ghosts(round, local_.rows(mode));
    count_traffic(mode, 2 * rank_ * sizeof(T));
    return summary;
  }

  // Normal equations are large, so only those of rows that several processes touch are held.
  UpdateSummary solve_each_row(std::size_t mode, const PosteriorStep& rule, const Bitif* part) {
    constexpr Index kUnshared = ~Index{0};
    const Rows<T> means = local_.rows(mode);
    const Rows<T> variances = local_.rows(mode, Moment::variance);
    const NormalEquations layout(rank_, means.stride);
    std::vector<Index> places(means.count, kUnshared);
    std::vector<ExchangeRound> rounds = routes_[mode].rounds;
    Index shared = 0;
    for (ExchangeRound& round : rounds) {
      for (Route* const route : {&round.ghosts, &round.owned}) {
        for (Index& row : route->rows)
          row = places[row] != kUnshared ? places[row] : places[row] = shared++;
      }
    }
    require_memory(
        static_cast<double>(shared) * static_cast<double>(layout.size() * sizeof(double)),
        "the normal equations of the rows that processes share");
    Matrix<double> held(shared, layout.size());
    UpdateSummary summary = local_.update_bands(mode, rule, part, [&](const SliceBand& band) {
      for (std::size_t i = 0; i < band.sums.count; ++i) {
        if (places[band.first_row + i] == kUnshared) continue;
        std::copy_n(band.sums[i], layout.size(), &held(places[band.first_row + i], 0));
        band.sums[i][layout.observations()] = kDeferred;
      }
    });
    RowExchange<double> equations(layout.size(), team_, threads_);
    for (std::size_t number = 0; number < rounds.size(); ++number) {
      equations.sum_at_owners(rounds[number], {held.data(), shared, layout.size()});
      for (const Index row : rounds[number].owned_once) {
        apply_to_band(rule, means, variances, {0, row, {&held(places[row], 0), 1, layout.size()}},
                      summary.totals.data());
      }
      exchange_.update_ghosts(routes_[mode].rounds[number], means);
      exchange_.update_ghosts(routes_[mode].rounds[number], variances);
    }
    count_traffic(mode, layout.size() * sizeof(double) + 2 * rank_ * sizeof(T));
    return summary;
  }

  void count_traffic(std::size_t mode, std::size_t bytes_a_row) {
    counts_.bytes_exchanged += routes_[mode].ghosts * bytes_a_row;
  }

  [[nodiscard]] WideGram wide_sum(const WideGram& mine) const {
    const Buffer<long double> all = team_.gather<long double>(mine);
    WideGram total(mine.size());
    for (std::size_t i = 0; i < all.size(); ++i) total[i % total.size()] += all[i];
    return total;
  }

  const Bitif& share_;
  SparseEngine<T> local_;
  std::size_t rank_;
  Team& team_;
  EngineCounts& counts_;
  int threads_;
  RowExchange<T> exchange_;
  std::vector<RowRoutes> routes_;
};

}  // namespace

template <class T>
std::unique_ptr<Engine<T>> make_distributed_engine(const Bitif& shard, std::size_t rank, Team& team,
                                                   EngineCounts& counts, int threads) {
  return std::make_unique<DistributedEngine<T>>(shard, rank, team, counts, threads);
}

template std::unique_ptr<Engine<float>> make_distributed_engine(const Bitif&, std::size_t, Team&,
                                                                EngineCounts&, int);
template std::unique_ptr<Engine<double>> make_distributed_engine(const Bitif&, std::size_t, Team&,
                                                                 EngineCounts&, int);

}  // namespace modeweave::detail
