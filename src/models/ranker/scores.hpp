// A score is the product of a row for the query and a row for the answer. Each row has three parts:
// the vector, the neighbourhood and popularity.
#pragma once

#include "models/ranker/training.hpp"

namespace modeweave::detail {

std::size_t score_width(const RankerView& model);
// The model's weights are in these.
Matrix<float> query_rows(const RankerView& model, std::size_t mode, MatrixView<std::int64_t> cells);
void write_answer_row(const RankerView& model, std::size_t mode, std::size_t label, float* row);

// Those that tie with it count half. The excluded ones have a score of minus infinity.
double rank_among(std::span<const float> scores, float own);

// A label of the main mode, and one of the target.
using LabelPairs = std::vector<std::pair<Index, Index>>;
LabelPairs distinct_pairs(const TrainingRows& rows, std::size_t columns);

// A row for each of the target's labels. The product of two is about the weight that Steck's EASE
// gives one for the other, within the leading directions of the pairs' matrix.
Matrix<float> neighbour_basis(const LabelPairs& pairs, std::size_t mains, std::size_t targets,
                              std::uint64_t seed, int threads);
// For each of the main mode's labels, the unit vector along the sum of its targets' rows.
Matrix<float> neighbourhoods(const LabelPairs& pairs, std::size_t mains, MatrixView<float> basis);

}  // namespace modeweave::detail
