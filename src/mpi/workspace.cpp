#include "mpi/workspace.hpp"

#include <cmath>

#include "kernels/wide_gram.hpp"
#include "mpi/row_exchange.hpp"

namespace modeweave::detail {
namespace {

template <class T>
class SharedWorkspace final : public SparseWorkspace<T> {
 public:
  SharedWorkspace(const Bitif& share, std::size_t rank, std::unique_ptr<LocalWorkspace<T>> local,
                  Team& team, std::uint64_t& sent, int threads)
      : share_(share),
        local_(std::move(local)),
        rank_(rank),
        team_(team),
        sent_(sent),
        threads_(threads),
        exchange_(rank, team, threads) {
    for (std::size_t mode = 0; mode < share.order(); ++mode)
      routes_.emplace_back(share, share.level_of(mode), exchange_.round_loans(), team);
  }

  [[nodiscard]] const Shape& shape() const override { return local_->shape(); }
  [[nodiscard]] ValueScale value_scale() const override { return local_->value_scale(); }
  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    local_->set_factor(mode, factor);
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode) override {
    Matrix<T> factor = local_->take_factor(mode);
    exchange_.complete(share_.levels[share_.level_of(mode)], routes_[mode].owned, factor);
    return factor;
  }

  ModeSummary update_mode(std::size_t mode, const RowRule& rule) override {
    const Rows<T> factor = local_->rows(mode);
    local_->start_update(mode, rule, routes_[mode].unshared);
    for (const LoanRound& round : routes_[mode].rounds) {
      exchange_.sum_at_owners(round, factor);
      local_->update_rows(mode, round.lent_once);
      exchange_.update_borrowers(round, factor);
    }
    sent_ += 2 * borrowed_bytes(mode);
    ModeSummary summary = local_->finish_update();
    team_.sum({summary.gram.data(), rank_ * rank_});
    team_.sum(summary.column_dots);
    return summary;
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) const override {
    std::vector<WideGram> grams;
    for (std::size_t mode = 0; mode < routes_.size(); ++mode) {
      grams.push_back(
          wide_sum(wide_gram(local_->rows(mode), rank_, routes_[mode].owned, threads_)));
    }
    return static_cast<double>(wide_sum({local_->stored_terms(weights)})[0] +
                               squared_norm_of(weights, grams));
  }

  [[nodiscard]] Rows<T> rows(std::size_t mode) override { return local_->rows(mode); }
  [[nodiscard]] Rows<T> sum_slices(std::size_t mode, Summand summand) override {
    const Rows<T> sums = local_->sum_slices(mode, summand);
    for (const LoanRound& round : routes_[mode].rounds) exchange_.sum_at_owners(round, sums);
    sent_ += borrowed_bytes(mode);
    return sums;
  }
  void rows_changed(std::size_t mode) override {
    for (const LoanRound& round : routes_[mode].rounds)
      exchange_.update_borrowers(round, local_->rows(mode));
    sent_ += borrowed_bytes(mode);
    local_->rows_changed(mode);
  }

  [[nodiscard]] StoredSums stored_sums() override {
    StoredSums total;
    for (const StoredSums& part : team_.gather_one(local_->stored_sums())) total += part;
    return total;
  }

 private:
  [[nodiscard]] std::size_t borrowed_bytes(std::size_t mode) const {
    return routes_[mode].borrowed * rank_ * sizeof(T);
  }

  [[nodiscard]] WideGram wide_sum(const WideGram& mine) const {
    const Buffer<long double> all = team_.gather<long double>(mine);
    WideGram total(mine.size());
    for (std::size_t i = 0; i < all.size(); ++i) total[i % total.size()] += all[i];
    return total;
  }

  const Bitif& share_;
  std::unique_ptr<LocalWorkspace<T>> local_;
  std::size_t rank_;
  Team& team_;
  std::uint64_t& sent_;
  int threads_;
  RowExchange<T> exchange_;
  std::vector<RowRoutes> routes_;
};

}  // namespace

ValueScale joint_scale(ValueScale own, Team& team) {
  Buffer<ValueScale> parts = team.gather_one(own);
  std::erase_if(parts, [](ValueScale part) { return part.squared_norm == 0; });
  if (parts.empty()) return own;
  ValueScale joint{std::ranges::min(parts, {}, &ValueScale::scale).scale, 0};
  for (const ValueScale& part : parts)
    joint.squared_norm += part.squared_norm * std::pow(joint.scale / part.scale, 2);
  return joint;
}

template <class T>
std::unique_ptr<SparseWorkspace<T>> make_shared_workspace(const Bitif& share, std::size_t rank,
                                                          std::unique_ptr<LocalWorkspace<T>> local,
                                                          Team& team, std::uint64_t& sent,
                                                          int threads) {
  return std::make_unique<SharedWorkspace<T>>(share, rank, std::move(local), team, sent, threads);
}

#define MODEWEAVE_INSTANTIATE(T)                                      \
  template std::unique_ptr<SparseWorkspace<T>> make_shared_workspace( \
      const Bitif&, std::size_t, std::unique_ptr<LocalWorkspace<T>>, Team&, std::uint64_t&, int);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
