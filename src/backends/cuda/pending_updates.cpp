#include "backends/cuda/pending_updates.hpp"

#include <ranges>

namespace modeweave::detail::cuda {

UpdateSummary DeviceSummary::read(const double* copy, std::size_t rank) const {
  UpdateSummary summary;
  if (gram_size != 0) {
    summary.gram = Matrix<double>(rank, rank);
    std::copy_n(copy, gram_size, summary.gram.data());
  }
  for (std::size_t i = 0; i < totals; ++i) summary.totals.push_back(copy[gram_size + i * step]);
  return summary;
}

const PendingUpdates::Update* PendingUpdates::latest(std::size_t mode) const {
  const auto found = std::find_if(updates_.rbegin(), updates_.rend(),
                                  [mode](const Update& update) { return update.mode == mode; });
  return found != updates_.rend() ? &*found : nullptr;
}

const double* PendingUpdates::posted(const std::vector<double>& numbers) {
  return posted_.emplace_back(session_.post(numbers.data(), numbers.size() * sizeof(double)))
      .get<double>();
}

OtherModes PendingUpdates::others_of(std::size_t mode, const Derivation& how, bool are_grams) {
  OtherModes others{};
  for (std::size_t other = 0; other < order_; ++other) {
    if (other == mode) continue;
    const Update* const update = latest(other);
    others.numbers[other] = update == nullptr ? posted(how.of_mode(other))
                                              : update->summary.numbers.get<double>() +
                                                    (are_grams ? 0 : update->summary.gram_size);
  }
  return others;
}

DeviceArray PendingUpdates::solve_matrix(std::size_t mode, const Derivation& how) {
  DeviceArray matrix = session_.allocate(rank_ * rank_, scalar_);
  column_scales_ = session_.allocate(rank_, Scalar::float64);
  const auto earlier = std::find_if(updates_.rbegin(), updates_.rend(), [](const Update& update) {
    return update.column_scales.memory != nullptr;
  });
  const bool is_first = earlier == updates_.rend();
  session_.launch(SetLinearSolve{
      scalar_, static_cast<unsigned>(rank_), others_of(mode, how, true), posted(how.constants()),
      is_first ? nullptr : earlier->summary.numbers.get<double>(),
      is_first ? nullptr : earlier->column_scales.get<double>(),
      scalar_ == Scalar::float32 ? 0x1p-23 : 0x1p-52, column_scales_.get<double>(), matrix.get()});
  return matrix;
}

DeviceArray PendingUpdates::coefficients(std::size_t mode, const RowUpdate& rule,
                                         const Derivation& how) {
  return std::visit(
      [&]<class Rule>(const Rule& chosen) {
        if constexpr (std::is_same_v<Rule, LinearSolve>) {
          return solve_matrix(mode, how);
        } else {
          const Update* const own = latest(mode);
          const bool is_stale =
              std::is_same_v<Rule, Extrapolation> ? own != nullptr : how.of_mode && !empty();
          if (!is_stale)
            return session_.post(chosen.coefficients, chosen.coefficient_count() * sizeof(double));
          DeviceArray fresh = session_.allocate(chosen.coefficient_count(), Scalar::float64);
          auto* const out = fresh.get<double>();
          if constexpr (std::is_same_v<Rule, Extrapolation>) {
            const double* const numbers = own->summary.numbers.get<double>();
            session_.launch(SetExtrapolation{
                {}, scalar_, rank_, how.size, numbers, numbers + own->summary.gram_size, out});
          } else if constexpr (std::is_same_v<Rule, ProximalStep>) {
            session_.launch(SetProximalStep{
                {}, scalar_, rank_, others_of(mode, how, true), posted(how.constants()), out});
          } else {
            session_.launch(SetMultiplicativeStep{{}, rank_, others_of(mode, how, false), out});
          }
          return fresh;
        }
      },
      rule);
}

void PendingUpdates::add(std::size_t mode, DeviceSummary summary, Receiver receive) {
  const double* const copy = session_.fetch(summary.numbers, summary.size());
  updates_.push_back(
      {mode, std::move(summary), std::exchange(column_scales_, {}), std::move(receive), copy});
  posted_.clear();
  // The next update may send every mode's Gram matrix, and get two such back.
  if (!session_.mailbox_has_room((order_ + 4) * (rank_ + 8) * (rank_ + 8) * sizeof(double)))
    synchronize();
}

void PendingUpdates::expect(const DeviceArray& numbers, std::size_t count, double* out) {
  expected_.push_back({session_.fetch(numbers, count), count, out});
}

void PendingUpdates::synchronize() {
  if (updates_.empty() && expected_.empty()) return;
  session_.finish();
  for (const Expected& numbers : std::exchange(expected_, {}))
    std::copy_n(numbers.copy, numbers.count, numbers.out);
  for (const Update& update : std::exchange(updates_, {}))
    update.receive(update.summary.read(update.copy, rank_));
}

}  // namespace modeweave::detail::cuda
