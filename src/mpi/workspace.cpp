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
    local_->replace_with_mttkrp(mode);
    sum_at_owners(mode, local_->rows(mode));
    // Borrowed rows are now zero, so they add nothing to the summary.
    ModeSummary summary = local_->apply(mode, rule);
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
    return sum_at_owners(mode, local_->sum_slices(mode, summand));
  }
  void rows_changed(std::size_t mode) override {
    exchanges_[mode].update_borrowers(local_->rows(mode), rank_, room_, threads_);
    sent_ += exchanges_[mode].borrowed() * rank_ * sizeof(T);
    local_->rows_changed(mode);
  }

  [[nodiscard]] StoredSums stored_sums() override {
    StoredSums total;
    for (const StoredSums& part : team_.gather_one(local_->stored_sums())) total += part;
    return total;
  }

 private:
  Rows<T> sum_at_owners(std::size_t mode, Rows<T> sums) {
    exchanges_[mode].sum_at_owners(sums, rank_, room_, threads_);
    sent_ += exchanges_[mode].borrowed() * rank_ * sizeof(T);
    return sums;
  }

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
  Buffer<T> room_;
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

}  // namespace modeweave::detail
