// The labels that some rows are set against.
#pragma once

#include <span>

#include "core/shape.hpp"

namespace modeweave::detail {

struct TrainingRows {
  std::vector<Index> places;  // For each row, one for each column. The answer is last.
  std::vector<float> weights;
};

// They ascend, and each is drawn at most once.
struct Negatives {
  std::vector<Index> labels;
  std::vector<float> log_chances;
};

// One fixed sample of about this size, in a single pass. Half of the chance goes by the counts.
Negatives popular_negatives(std::span<const float> counts, std::size_t size);

// Systematic sampling, with chances in proportion to some weights, but none above 1.
class LabelSampler {
 public:
  LabelSampler() = default;
  // The labels ascend.
  LabelSampler(std::vector<Index> labels, std::vector<double> weights, std::size_t size);

  void draw(std::uint64_t seed, std::vector<Index>& drawn) const;
  [[nodiscard]] double chance(Index label) const;

 private:
  std::vector<Index> labels_;
  std::vector<double> ends_;  // The running sum of the chances, from zero.
};

// Most of a softmax lies on the labels that are often answers, so those are drawn most. For links,
// half of the sample is from the answers of the rows' own relation, which is their second column.
class NegativeSampler {
 public:
  NegativeSampler(const TrainingRows& rows, std::size_t columns, std::size_t labels, bool are_links,
                  std::size_t size);

  [[nodiscard]] bool goes_by_relation() const { return !by_relation_.empty(); }
  [[nodiscard]] Negatives draw(Index relation, std::uint64_t seed) const;

 private:
  LabelSampler of_all_;
  std::vector<LabelSampler> by_relation_;
};

}  // namespace modeweave::detail
