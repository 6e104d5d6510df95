#include "solve/label_scales.hpp"

namespace modeweave::detail {
namespace {

// A label counts this many more cells of the usual size, as under a Student-t prior.
constexpr double kPriorCells = 4;

}  // namespace

std::pair<double, double> mean_and_deviation(const Bitif& cells, double scale, Team& team) {
  const auto average = [&, count = team.sum(static_cast<double>(cells.nnz))](const auto& term) {
    double sum = 0;
    for_each_block(cells, [&](const Batch& entries) {
      for (const double value : std::span(entries.value, entries.count)) sum += term(value * scale);
    });
    return team.sum(sum) / count;
  };
  const double mean = average(std::identity{});
  return {mean, std::sqrt(average([=](double x) { return (x - mean) * (x - mean); }))};
}

LabelScales::LabelScales(const Bitif& cells, const ModeOrder& modes, double unit, Team& team) {
  constexpr int kSweeps = 6;
  count(cells, team);
  ByLabel& scales = scales_.by_label;
  const double total = std::reduce(counts_[0].begin(), counts_[0].end());
  const auto mean_square = [&](const std::vector<double>& sums, std::size_t mode) {
    return std::transform_reduce(sums.begin(), sums.end(), scales[mode].begin(), 0.0, std::plus{},
                                 [](double sum, double scale) { return sum / scale / scale; }) /
           total;
  };
  const double first = mean_square(squares_along(cells, 0, unit, team), 0);
  if (!(first > 0)) return;
  unit /= std::sqrt(first);
  for (std::size_t step = 0; step < kSweeps * modes.size(); ++step) {
    const std::size_t mode = modes[step % modes.size()];
    const std::vector<double> sums = squares_along(cells, mode, unit, team);
    const double usual = mean_square(sums, mode);
    for (std::size_t i = 0; i < sums.size(); ++i)
      scales[mode][i] =
          std::sqrt((kPriorCells * usual + sums[i]) / (kPriorCells + counts_[mode][i]));
  }
  for (const std::size_t mode : modes) {
    double mean_log = 0;
    for (std::size_t i = 0; i < scales[mode].size(); ++i)
      mean_log += counts_[mode][i] / total * std::log(scales[mode][i]);
    for (double& scale : scales[mode]) scale /= std::exp(mean_log);
  }
  double sums[2] = {};
  largest_ = 0;
  for_each_block(cells, [&](const Batch& entries) {
    for (std::size_t i = 0; i < entries.count; ++i) {
      const double scale = product_at(scales, entries, i);
      sums[0] += std::pow(entries.value[i] / scale * unit, 2);
      sums[1] += scale * scale;
      largest_ = std::max(largest_, std::abs(entries.value[i] / scale));
    }
  });
  team.sum(sums);
  scales_.size = std::sqrt(sums[0] / total) / unit;
  mean_square_ = sums[1] / total;
  largest_ = std::ranges::max(team.gather_one(largest_));
  discount(cells, team);
}

LabelScales::LabelScales(const Bitif& cells, std::size_t mode, const NoiseScales& known, Team& team)
    : scales_(known) {
  scales_.by_label[mode].clear();
  count(cells, team);
  const std::vector<double> sums = squares_along(cells, mode, 1 / known.size, team);
  for (std::size_t i = 0; i < sums.size(); ++i)
    scales_.by_label[mode][i] =
        std::sqrt((kPriorCells + sums[i]) / (kPriorCells + counts_[mode][i]));
  discount(cells, team);
}

void LabelScales::discount(const Bitif& cells, Team& team) {
  for (std::vector<double>& counts : counts_) std::ranges::fill(counts, 0);
  ByLabel fourths = counts_;
  for_each_block(cells, [&](const Batch& entries) {
    for (std::size_t i = 0; i < entries.count; ++i) {
      const double square =
          std::pow(entries.value[i] / scales_.size / product_at(scales_.by_label, entries, i), 2);
      for (std::size_t mode = 0; mode < counts_.size(); ++mode) {
        counts_[mode][entries.index[mode][i]] += square;
        fourths[mode][entries.index[mode][i]] += square * square;
      }
    }
  });
  for (std::size_t mode = 0; mode < counts_.size(); ++mode) {
    team.sum(counts_[mode]);
    team.sum(fourths[mode]);
    for (std::size_t i = 0; double& count : counts_[mode]) {
      const double fourth = fourths[mode][i++];
      count = fourth > 0 ? count * count / fourth : 0;
    }
  }
}

void LabelScales::count(const Bitif& cells, Team& team) {
  scales_.by_label.resize(cells.order());
  for (std::size_t mode = 0; mode < cells.order(); ++mode) {
    scales_.by_label[mode].resize(cells.shape[mode], 1);
    counts_.emplace_back(cells.shape[mode]);
  }
  for_each_block(cells, [&](const Batch& entries) {
    for (std::size_t mode = 0; mode < counts_.size(); ++mode) {
      for (std::size_t i = 0; i < entries.count; ++i) ++counts_[mode][entries.index[mode][i]];
    }
  });
  for (std::vector<double>& counts : counts_) team.sum(counts);
}

std::vector<double> LabelScales::squares_along(const Bitif& cells, std::size_t mode, double unit,
                                               Team& team) {
  ByLabel inverses = scales_.by_label;
  for (std::vector<double>& own : inverses) {
    for (double& scale : own) scale = &own == &inverses[mode] ? unit : 1 / scale;
  }
  std::vector<double> sums(cells.shape[mode]);
  for_each_block(cells, [&](const Batch& entries) {
    double quotients[kBlockRoom];
    std::copy_n(entries.value, entries.count, quotients);
    for (std::size_t m = 0; m < inverses.size(); ++m) {
      const double* const own = inverses[m].data();
      for (std::size_t i = 0; i < entries.count; ++i) quotients[i] *= own[entries.index[m][i]];
    }
    for (std::size_t i = 0; i < entries.count; ++i)
      sums[entries.index[mode][i]] += quotients[i] * quotients[i];
  });
  team.sum(sums);
  return sums;
}

// If the noise did follow the scales, a fit that ignored them would waste this much of the data.
bool LabelScales::matter() const {
  constexpr double kWasted = 0.1;
  return 1 - 1 / mean_square_ > kWasted;
}

Bitif LabelScales::divide(const Bitif& cells, int threads) const {
  return select(cells, threads, [&](Batch& entries, bool* keep) {
    for (std::size_t i = 0; i < entries.count; ++i) {
      entries.value[i] /= product_at(scales_.by_label, entries, i);
      keep[i] = std::abs(entries.value[i]) <= largest_;
    }
  });
}

// A large scale from few cells may be their noise alone, so its logarithm gets only Buehlmann's
// credibility: n / (n + unexplained / explained). One cell is no evidence for the scale that it
// set, so n leaves it out, all but a trace. On exact data, the credibility is 1.
ByLabel LabelScales::multipliers(double unexplained) const {
  constexpr double kLoneCell = 1e-3;
  ByLabel numbers = scales_.by_label;
  for (std::size_t mode = 0; mode < numbers.size(); ++mode) {
    for (std::size_t i = 0; i < numbers[mode].size(); ++i) {
      const double evidence =
          std::max(counts_[mode][i] - 1, kLoneCell) * std::max(1 - unexplained, 0.0);
      const double credibility = evidence > 0 ? evidence / (evidence + unexplained) : 0;
      if (numbers[mode][i] > 1) numbers[mode][i] = std::pow(numbers[mode][i], credibility);
    }
  }
  return numbers;
}

}  // namespace modeweave::detail
