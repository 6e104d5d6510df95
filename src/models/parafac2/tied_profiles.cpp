#include "models/parafac2/solvers.hpp"

namespace modeweave::detail {
namespace {

constexpr double kPenaltyGrowth = 1.015;
constexpr double kMostPenalty = 100;
// The profiles have met their ties once the distance is this fraction of the fit's error.
constexpr double kTight = 0.003;

void add_multiple(Factor& sum, double multiple, const Factor& term) {
  for (std::size_t i = 0; i < sum.rows() * sum.cols(); ++i)
    sum.data()[i] += multiple * term.data()[i];
}

}  // namespace

void TiedProfiles::start() {
  for (std::size_t k = 0; k < problem_.slices.count(); ++k)
    duals_.emplace_back(problem_.slices.rows(k), parts_.scores.cols(), 0);
  if (parts_.profiles.empty()) parts_.profiles = duals_;
  tied_ = parts_.profiles;
}

// The penalty weighs every component alike, so the profiles carry their sizes.
void TiedProfiles::balance() {
  const std::size_t rank = parts_.scores.cols();
  const Factor of_scores = cross_product(parts_.scores, parts_.scores);
  const Factor of_loadings = cross_product(parts_.loadings, parts_.loadings);
  Factor scales(3, rank);
  for (std::size_t r = 0; r < rank; ++r) {
    scales(0, r) = 1 / std::sqrt(std::max(of_scores(r, r), 1e-100));
    scales(1, r) = 1 / std::sqrt(std::max(of_loadings(r, r), 1e-100));
    scales(2, r) = 1 / (scales(0, r) * scales(1, r));
  }
  parts_.scores = with_columns_scaled(std::move(parts_.scores), &scales(0, 0));
  parts_.loadings = with_columns_scaled(std::move(parts_.loadings), &scales(1, 0));
  parts_.common = with_columns_scaled(std::move(parts_.common), &scales(2, 0));
  for (std::vector<Factor>* list : {&parts_.profiles, &tied_, &duals_}) {
    for (Factor& own : *list) own = with_columns_scaled(std::move(own), &scales(2, 0));
  }
}

double TiedProfiles::update_profiles(const std::vector<Factor>& products, const Factor& gram) {
  const std::size_t rank = gram.rows();
  std::vector<double> penalties;
  Factor common(rank, rank, 0);
  for (std::size_t k = 0; k < products.size(); ++k) {
    const std::span<const double> scores(&parts_.scores(k, 0), rank);
    const double penalty = penalties.emplace_back(
        penalty_ * std::max(inner_product(scores, scores) / static_cast<double>(rank), 1e-12));
    Factor own = with_columns_scaled(gram, scores.data());
    for (std::size_t r = 0; r < rank; ++r) {
      for (std::size_t s = 0; s < rank; ++s) own(r, s) *= scores[r];
      own(r, r) += penalty;
    }
    Factor right = with_columns_scaled(products[k], scores.data());
    add_multiple(right, penalty, tied_[k]);
    add_multiple(right, -1, duals_[k]);
    Factor& profiles = parts_.profiles[k];
    sweep_nonnegative(own, right.data(), profiles.data(), profiles.rows());
    Factor aim = profiles;
    add_multiple(aim, 1 / penalty, duals_[k]);
    const Factor turned = times(aim.view(), parts_.common.view().transposed());
    tied_[k] = times(turned, symmetric_power(cross_product(turned, turned), -0.5));
    add_multiple(common, penalty, cross_product(tied_[k], aim));
  }
  const double total = std::accumulate(penalties.begin(), penalties.end(), 0.0);
  for (double& cell : cells_of(common)) cell /= total;
  if (!problem_.is_projection) parts_.common = std::move(common);
  double distance = 0;
  for (std::size_t k = 0; k < products.size(); ++k) {
    tied_[k] = times(tied_[k], parts_.common);
    Factor apart = parts_.profiles[k];
    add_multiple(apart, -1, tied_[k]);
    add_multiple(duals_[k], penalties[k], apart);
    distance += penalties[k] / penalty_ * inner_product(cells_of(apart), cells_of(apart));
  }
  return distance;
}

void TiedProfiles::update(std::size_t /*mode*/) {
  if (!problem_.is_projection) balance();
  const std::size_t rank = parts_.scores.cols();
  problem_.slices.fill(parts_.filling);
  std::vector<Factor> products(problem_.slices.count());
  problem_.slices.for_each_product(
      parts_.loadings, [&](std::size_t k, Factor product) { products[k] = std::move(product); });
  const Factor of_loadings = cross_product(parts_.loadings, parts_.loadings);
  update_profiles(products, of_loadings);
  const double distance = std::sqrt(update_profiles(products, of_loadings));

  Factor gram(rank, rank, 0);
  for (std::size_t k = 0; k < products.size(); ++k) {
    const Factor& profiles = parts_.profiles[k];
    Factor right(1, rank, 0);
    for (std::size_t i = 0; i < profiles.rows(); ++i) {
      for (std::size_t r = 0; r < rank; ++r) right(0, r) += profiles(i, r) * products[k](i, r);
    }
    const Factor of_profiles = cross_product(profiles, profiles);
    const Factor own = hadamard(of_profiles, of_loadings);
    double* const scores = &parts_.scores(k, 0);
    if (problem_.options.nonnegative[0]) {
      sweep_nonnegative(own, right.data(), scores, 1);
    } else {
      std::ranges::copy(cells_of(right = solved(own, right)), scores);
    }
    for (std::size_t r = 0; r < rank; ++r) {
      for (std::size_t s = 0; s < rank; ++s)
        gram(r, s) += scores[r] * of_profiles(r, s) * scores[s];
    }
    products[k] = with_columns_scaled(profiles, scores);
  }
  last_ = least_squares_iterate(
      update_loadings(problem_, products, gram, parts_.loadings, parts_.filling));

  // A fit is not done while the profiles are apart from their ties.
  const bool is_tight = distance < std::max(kTight * (1 - last_.fit), 1e-7);
  if (!is_tight) penalty_ = std::min(penalty_ * kPenaltyGrowth, kMostPenalty);
  last_.fit -= is_tight ? 0 : distance;
  last_.objective = distance - last_.reported;
  last_.is_exact &= is_tight;
}

void TiedProfiles::serialize(const Archive& archive) {
  archive("scores", parts_.scores);
  archive("common", parts_.common);
  archive("loadings", parts_.loadings);
  archive("filling", parts_.filling);
  serialize_list(archive, "profiles", parts_.profiles);
  serialize_list(archive, "tied", tied_);
  serialize_list(archive, "duals", duals_);
  archive("penalty", penalty_);
}

}  // namespace modeweave::detail
