#include <cmath>

#include "analysis/rank_choice.hpp"
#include "core/random.hpp"
#include "models/parafac2/slices.hpp"
#include "solve/family.hpp"

namespace modeweave {

using namespace detail;

namespace {

// Slices with some cells turned into gaps. In a sparse one, zeros are as likely to go as the
// others.
class HiddenSlices {
 public:
  HiddenSlices(const std::vector<Slice>& given, std::uint64_t seed) : parts_(given.size()) {
    for (std::size_t k = 0; k < given.size(); ++k) hide(given[k], k, mix(mix(seed) + k));
  }

  [[nodiscard]] const std::vector<Slice>& slices() const { return slices_; }

  [[nodiscard]] double error_of(const Parafac2& model) const {
    double errors = 0;
    double squares = 1e-300;
    for (const Cell& cell : hidden_) {
      double error = cell.value;
      for (std::size_t r = 0; r < model.weights.size(); ++r)
        error -= model.weights[r] * model.scores(cell.slice, r) *
                 model.profiles[cell.slice](cell.row, r) * model.loadings(cell.col, r);
      errors += error * error;
      squares += cell.value * cell.value;
    }
    return std::sqrt(errors / squares);
  }

 private:
  struct Cell {
    std::size_t slice, row, col;
    double value;
  };
  struct Part {
    std::vector<double> values;
    std::vector<std::int64_t> row_starts;
    std::vector<std::int32_t> columns;
  };

  void hide(const Slice& slice, std::size_t k, std::uint64_t seed) {
    const bool is_dense = slice.row_starts.empty();
    const double share = std::min(0.1, static_cast<double>(slice.values.size()) /
                                           static_cast<double>(slice.rows * slice.cols));
    Part& part = parts_[k];
    for (std::size_t i = 0; i < slice.rows; ++i) {
      std::map<std::size_t, double> row;
      const auto [first, end] = is_dense
                                    ? std::pair(i * slice.cols, (i + 1) * slice.cols)
                                    : std::pair(static_cast<std::size_t>(slice.row_starts[i]),
                                                static_cast<std::size_t>(slice.row_starts[i + 1]));
      for (std::size_t place = first; place < end; ++place)
        row[is_dense ? place - first : static_cast<std::size_t>(slice.columns[place])] =
            slice.values[place];
      const auto count =
          static_cast<std::size_t>(share * static_cast<double>(slice.cols) + uniform(seed++));
      for (std::size_t n = 0; n < count; ++n) {
        const std::size_t j = mix(seed++) % slice.cols;
        const double value = std::exchange(row[j], std::nan(""));
        if (!std::isnan(value)) hidden_.push_back({k, i, j, value});
      }
      part.row_starts.push_back(static_cast<std::int64_t>(part.values.size()));
      for (const auto& [j, value] : row) {
        part.values.push_back(value);
        if (!is_dense) part.columns.push_back(static_cast<std::int32_t>(j));
      }
    }
    part.row_starts.push_back(static_cast<std::int64_t>(part.values.size()));
    if (is_dense) part.row_starts.clear();
    slices_.push_back({slice.rows, slice.cols, part.values, part.row_starts, part.columns});
  }

  std::vector<Part> parts_;
  std::vector<Slice> slices_;
  std::vector<Cell> hidden_;
};

double agreement_of(const Parafac2& a, const Parafac2& b) {
  return match({a.weights, {a.scores.view(), a.loadings.view()}},
               {b.weights, {b.scores.view(), b.loadings.view()}})
      .score;
}

}  // namespace

RankChoice choose_rank(const std::vector<Slice>& slices, std::vector<std::size_t> ranks,
                       std::size_t seeds, const Parafac2Options& options,
                       const Resources& resources) {
  const ScaledSlices checked(slices, require_cpu("PARAFAC2", resources));
  std::size_t most = checked.cols();
  for (const Slice& slice : slices) most = std::min(most, slice.rows);
  std::erase_if(ranks, [&](std::size_t rank) { return rank > most; });
  if (ranks.empty() || seeds == 0)
    refuse("there is nothing to try: these slices allow a rank of ", most, " at most");
  std::ranges::sort(ranks);
  const HiddenSlices hidden(slices, options.fit.seed);
  Parafac2Options each = options;
  each.fit.progress = {};
  std::vector<RankEvidence> evidence;
  for (const std::size_t rank : ranks) {
    std::vector<Parafac2Model> models;
    for (std::size_t seed = 0; seed < seeds; ++seed) {
      each.fit.seed = options.fit.seed + seed;
      models.push_back(parafac2(slices, rank, each, resources));
    }
    std::ranges::stable_sort(models, std::greater{}, &FitRecord::fit);
    double agreement = seeds == 1 ? std::nan("") : 0;
    for (std::size_t n = 1; n < seeds; ++n)
      agreement += agreement_of(models[0], models[n]) / static_cast<double>(seeds - 1);
    evidence.push_back({rank, models[0].fit,
                        hidden.error_of(parafac2(hidden.slices(), rank, each, resources)),
                        agreement, core_consistency(models[0], slices)});
    if (options.fit.progress) options.fit.progress(evidence.size(), evidence.back().held_out_error);
  }
  RankChoice choice = recommend_rank(std::move(evidence), Loss::gaussian, std::nullopt);
  if (choice.for_components != choice.best) {
    choice.best = choice.for_components;
    choice.reason = concat(
        "It is the highest rank whose starts agree and whose core is consistent. "
        "Rank ",
        choice.for_prediction, " predicts better.");
  }
  return choice;
}

}  // namespace modeweave
