#include "models/ranker/negatives.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.hpp"

namespace modeweave::detail {

Negatives popular_negatives(std::span<const float> counts, std::size_t size) {
  const double total = std::accumulate(counts.begin(), counts.end(), 1.0);
  const double even = (counts.size() <= size ? 1 : 0.5) * static_cast<double>(size) /
                      static_cast<double>(counts.size());
  const double each = static_cast<double>(size) / 2 / total;
  Negatives drawn;
  double due = 0.5;
  for (Index label = 0; label < counts.size(); ++label) {
    const double chance = std::min(even + each * counts[label], 1.0);
    due += chance;
    if (due < 1) continue;
    due -= 1;
    drawn.labels.push_back(label);
    drawn.log_chances.push_back(static_cast<float>(std::log(chance)));
  }
  return drawn;
}

LabelSampler::LabelSampler(std::vector<Index> labels, std::vector<double> weights, std::size_t size)
    : labels_(std::move(labels)), ends_{0} {
  std::vector<double> falling = weights;
  std::ranges::sort(falling, std::greater{});
  double rest = std::accumulate(falling.begin(), falling.end(), 0.0);
  std::size_t left = size;
  for (; size < falling.size() && falling[size - left] * static_cast<double>(left) > rest; --left)
    rest -= falling[size - left];
  const double scale = size < falling.size() ? static_cast<double>(left) / rest : HUGE_VAL;
  for (double& weight : weights) weight = std::min(scale * weight, 1.0);
  std::partial_sum(weights.begin(), weights.end(), std::back_inserter(ends_));
}

void LabelSampler::draw(std::uint64_t seed, std::vector<Index>& drawn) const {
  auto found = ends_.begin();
  for (std::size_t n = 0; found != ends_.end(); ++n) {
    found = std::upper_bound(found, ends_.end(), uniform(seed) + static_cast<double>(n));
    if (found != ends_.end())
      drawn.push_back(labels_[static_cast<std::size_t>(found - ends_.begin()) - 1]);
  }
}

double LabelSampler::chance(Index label) const {
  const bool is_direct = label < labels_.size() && labels_[label] == label;
  const std::size_t place =
      is_direct
          ? label
          : static_cast<std::size_t>(std::ranges::lower_bound(labels_, label) - labels_.begin());
  return place < labels_.size() && labels_[place] == label ? ends_[place + 1] - ends_[place] : 0;
}

NegativeSampler::NegativeSampler(const TrainingRows& rows, std::size_t columns, std::size_t labels,
                                 bool are_links, std::size_t size) {
  const bool splits = are_links && size < labels && size > 1;
  // Half of the weight is spread evenly.
  std::vector<double> counts(
      labels, static_cast<double>(rows.weights.size()) / static_cast<double>(labels));
  std::vector<std::vector<Index>> answers;
  for (std::size_t first = 0; first < rows.places.size(); first += columns) {
    const Index answer = rows.places[first + columns - 1];
    ++counts[answer];
    if (!splits) continue;
    answers.resize(std::max<std::size_t>(answers.size(), rows.places[first + 1] + std::size_t{1}));
    answers[rows.places[first + 1]].push_back(answer);
  }
  std::vector<Index> all(labels);
  std::iota(all.begin(), all.end(), 0);
  of_all_ = LabelSampler(std::move(all), std::move(counts), splits ? size - size / 2 : size);
  for (std::vector<Index>& own : answers) {
    std::ranges::sort(own);
    std::vector<Index> distinct;
    std::vector<double> weights;
    for (const Index answer : own) {
      if (distinct.empty() || distinct.back() != answer) {
        distinct.push_back(answer);
        weights.push_back(0);
      }
      ++weights.back();
    }
    by_relation_.emplace_back(std::move(distinct), std::move(weights), size / 2);
  }
}

Negatives NegativeSampler::draw(Index relation, std::uint64_t seed) const {
  const LabelSampler none;
  const LabelSampler& own = relation < by_relation_.size() ? by_relation_[relation] : none;
  Negatives drawn;
  std::vector<Index>& labels = drawn.labels;
  of_all_.draw(seed, labels);
  own.draw(~seed, labels);
  std::ranges::sort(labels);
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  for (const Index label : labels)
    drawn.log_chances.push_back(
        static_cast<float>(std::log(1 - (1 - of_all_.chance(label)) * (1 - own.chance(label)))));
  return drawn;
}

}  // namespace modeweave::detail
