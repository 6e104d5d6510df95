#include "models/cp/odds_sampler.hpp"

#include "core/converted.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/predict.hpp"

namespace modeweave::detail {
namespace {

constexpr double kLeastDraws = 256;
// How many draws a zero share's last value is worth.
constexpr double kMemory = 2;
constexpr double kLeastZeroFraction = 1e-9;

// Each index as many times as its chance says, to within one, in a random order.
std::vector<Index> spread_draws(const double* chances, std::size_t size, double total,
                                std::size_t count, std::uint64_t seed) {
  std::vector<Index> drawn(count);
  const double step = total / static_cast<double>(count);
  double mark = step * uniform(seed);
  Index last = 0;
  std::size_t made = 0;
  const auto add = [&](Index index) {
    const std::size_t place = (mix(seed + made + 1) >> 32) * (made + 1) >> 32;
    drawn[made++] = drawn[place];
    drawn[place] = index;
  };
  for (Index i = 0; i < size; ++i) {
    mark -= chances[i];
    while (mark < 0 && made < count) {
      add(last = i);
      mark += step;
    }
  }
  while (made < count) add(last);
  return drawn;
}

}  // namespace

OddsSampler::OddsSampler(const CpView<double>& model, double stored, int threads)
    : OddsSampler(stored, threads) {
  std::vector<Matrix<double>> factors;
  for (const MatrixView<double>& factor : model.factors)
    factors.push_back(converted<double>(factor));
  scale_columns(factors[0].data(), factors[0].rows(), factors[0].cols(), model.weights);
  for (const std::uint64_t seed : {0, 1, 2}) draw(factors, seed);
}

void OddsSampler::draw(const std::vector<Matrix<double>>& factors, std::uint64_t seed) {
  const std::size_t order = factors.size();
  const std::size_t rank = factors[0].cols();
  const std::vector<double> ones(rank, 1);
  CpView<double> model{ones, {}};
  for (const Matrix<double>& factor : factors) model.factors.push_back(factor.view());
  for (std::size_t m = zero_shares.size(); m < order; ++m)
    zero_shares.emplace_back(rank, factors[m].rows(), 1);

  // A row's chance goes by the ones that it expects.
  std::vector<Matrix<double>> chances(order);
  Matrix<double> totals(order, rank, 0);
  std::vector<std::vector<double>> sums(order);
  parallel_for(order, threads_, [&](std::size_t m, std::size_t /*worker*/) {
    chances[m] = Matrix<double>(rank, factors[m].rows());
    std::vector<double> total(rank);
    for (std::size_t i = 0; i < factors[m].rows(); ++i) {
      for (std::size_t r = 0; r < rank; ++r)
        total[r] += chances[m](r, i) = factors[m](i, r) * zero_shares[m](r, i);
    }
    std::ranges::copy(total, &totals(m, 0));
    sums[m] = column_sums(model.factors[m]);
  });
  std::vector<double> masses(rank, 1);  // Each component's sum of odds.
  std::vector<double> expected(rank);
  for (std::size_t r = 0; r < rank; ++r) {
    for (std::size_t m = 0; m < order; ++m) masses[r] *= sums[m][r];
    expected[r] = masses[r] > 0 ? masses[r] * totals(0, r) / sums[0][r] : 0;
  }
  const double all = std::reduce(expected.begin(), expected.end());

  samples_.assign(rank, {std::vector<std::vector<Index>>(order), {}, {}});
  parallel_for(rank, threads_, [&](std::size_t r, std::size_t /*worker*/) {
    if (!(expected[r] > 0)) return;
    const auto count =
        static_cast<std::size_t>(std::clamp(size_ * expected[r] / all, kLeastDraws, 0x1p31));
    Sample& sample = samples_[r];
    // Each draw's chance under the component alone, over its chance here.
    std::vector<double> ratios(count, 1);
    for (std::size_t m = 0; m < order; ++m) {
      sample.indices[m] = spread_draws(&chances[m](r, 0), chances[m].cols(), totals(m, r), count,
                                       mix(mix(seed) + r * order + m));
      const double mean_share = totals(m, r) / sums[m][r];
      for (std::size_t s = 0; s < count; ++s)
        ratios[s] *= mean_share / zero_shares[m](r, sample.indices[m][s]);
    }
    sample.odds.resize(count);
    Batch batch;
    for (std::size_t first = 0; first < count; first += kBlockCapacity) {
      batch.count = std::min(kBlockCapacity, count - first);
      for (std::size_t m = 0; m < order; ++m)
        std::copy_n(&sample.indices[m][first], batch.count, batch.index[m]);
      evaluate(model, batch, &sample.odds[first]);
    }
    sample.cells.resize(count);
    for (std::size_t s = 0; s < count; ++s) {
      sample.cells[s] =
          masses[r] / static_cast<double>(count) * ratios[s] / std::max(sample.odds[s], 1e-300);
      ratios[s] /= 1 + sample.odds[s];
    }
    for (std::size_t m = 0; m < order; ++m) {
      std::vector<std::pair<double, double>> seen(factors[m].rows());
      for (std::size_t s = 0; s < count; ++s) {
        seen[sample.indices[m][s]].first += ratios[s];
        ++seen[sample.indices[m][s]].second;
      }
      for (std::size_t i = 0; i < seen.size(); ++i) {
        const auto [found, draws] = seen[i];
        double& share = zero_shares[m](r, i);
        if (draws == 0) continue;
        share *= (kMemory + found * sums[m][r] / totals(m, r)) / (kMemory + draws);
        share = std::clamp(share, kLeastZeroFraction, 1.0);
      }
    }
  });
}

OddsSampler::Estimate OddsSampler::sum(const Term& term) const {
  std::vector<std::pair<double, double>> parts(samples_.size());  // Sums and their variances.
  parallel_for(parts.size(), threads_, [&](std::size_t r, std::size_t /*worker*/) {
    const Sample& sample = samples_[r];
    double sum = 0;
    double squares = 0;
    for (std::size_t s = 0; s < sample.odds.size(); ++s) {
      const double part = sample.cells[s] * term(sample.odds[s]);
      sum += part;
      squares += part * part;
    }
    parts[r] = {sum, squares - sum * sum / std::max(static_cast<double>(sample.odds.size()), 1.0)};
  });
  Estimate all;
  for (const auto& [sum, variance] : parts)
    all = {all.sum + sum, std::hypot(all.standard_error, std::sqrt(std::max(variance, 0.0)))};
  return all;
}

std::vector<double> OddsSampler::slice_sums(std::size_t mode, const Term& term) const {
  std::vector<double> sums(zero_shares[mode].cols());
  for (const Sample& sample : samples_) {
    for (std::size_t s = 0; s < sample.odds.size(); ++s)
      sums[sample.indices[mode][s]] += sample.cells[s] * term(sample.odds[s]);
  }
  return sums;
}

}  // namespace modeweave::detail
