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
      : local_(std::move(local)), rank_(rank), team_(team), sent_(sent), threads_(threads) {
    for (std::size_t mode = 0; mode < share.order(); ++mode)
      exchanges_.emplace_back(share, mode, team);
  }

  [[nodiscard]] const Shape& shape() const override { return local_->shape(); }
  [[nodiscard]] ValueScale value_scale() const override { return local_->value_scale(); }
  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    local_->set_factor(mode, factor);
  }
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode) override {
    Matrix<T> factor = local_->take_factor(mode);
    exchanges_[mode].complete(factor);
    return factor;
  }

  ModeSummary update_mode(std::size_t mode, const RowRule& rule) override {
    // Rows that no other process touches are solved while they are in cache. The rest are set
    // aside.
    const RowExchange& exchange = exchanges_[mode];
    const Rows<T> factor = local_->rows(mode);
    const Rows<T> lent = exchange.prepare(room_, rank_);
    local_->start_update(mode, rule, [&](std::size_t first_row, Rows<T> sums) {
      exchange.set_aside(first_row, sums, room_);
    });
    exchange.sum_at_owners(room_);
    ModeSummary summary = local_->finish_update(lent);
    exchange.put_back(room_, factor);
    count_bytes(mode);
    rows_changed(mode);
    team_.sum({summary.gram.data(), rank_ * rank_});
    team_.sum(summary.column_dots);
    return summary;
  }

  [[nodiscard]] double squared_residual(std::span<const double> weights) const override {
    std::vector<WideGram> grams;
    for (std::size_t mode = 0; mode < exchanges_.size(); ++mode) {
      grams.push_back(
          wide_sum(wide_gram(local_->rows(mode), rank_, exchanges_[mode].owned(), threads_)));
    }
    return static_cast<double>(wide_sum({local_->stored_terms(weights)})[0] +
                               squared_norm_of(weights, grams));
  }

  [[nodiscard]] Rows<T> rows(std::size_t mode) override { return local_->rows(mode); }
  [[nodiscard]] Rows<T> sum_slices(std::size_t mode, Summand summand) override {
    const RowExchange& exchange = exchanges_[mode];
    const Rows<T> sums = local_->sum_slices(mode, summand);
    exchange.prepare(room_, rank_);
    exchange.set_aside(0, sums, room_);
    exchange.sum_at_owners(room_);
    exchange.put_back(room_, sums);
    count_bytes(mode);
    return sums;
  }
  void rows_changed(std::size_t mode) override {
    exchanges_[mode].prepare(room_, rank_);
    exchanges_[mode].update_borrowers(local_->rows(mode), room_, threads_);
    count_bytes(mode);
    local_->rows_changed(mode);
  }

  [[nodiscard]] StoredSums stored_sums() override {
    StoredSums total;
    for (const StoredSums& part : team_.gather_one(local_->stored_sums())) total += part;
    return total;
  }

 private:
  void count_bytes(std::size_t mode) { sent_ += exchanges_[mode].borrowed() * rank_ * sizeof(T); }

  [[nodiscard]] WideGram wide_sum(const WideGram& mine) const {
    const Buffer<long double> all = team_.gather<long double>(mine);
    WideGram total(mine.size());
    for (std::size_t i = 0; i < all.size(); ++i) total[i % total.size()] += all[i];
    return total;
  }

  std::unique_ptr<LocalWorkspace<T>> local_;
  std::size_t rank_;
  Team& team_;
  std::uint64_t& sent_;
  int threads_;
  std::vector<RowExchange> exchanges_;
  RowExchange::Room<T> room_;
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
