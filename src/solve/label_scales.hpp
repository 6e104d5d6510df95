// A scale for each label, such that a cell's size is about the product of its labels' scales.
// Dividing by those keeps a tensor's rank. A fit of the quotients takes the noise, and the spread
// of a row, to grow with the labels, so a few huge cells no longer decide everything.
#pragma once

#include "engine/value_scale.hpp"
#include "modeweave/cp_model.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {

// Calls visit(entries) for each block in turn, with one array of indices a mode.
template <class Visit>
void for_each_block(const Bitif& cells, const Visit& visit) {
  Batch entries;
  for (std::size_t block = 0; block < cells.blocks(); ++block) {
    cells.read_entries(block, entries);
    visit(entries);
  }
}

// Of all the processes' values, times the scale.
std::pair<double, double> mean_and_deviation(const Bitif& cells, double scale, Team& team);
inline bool is_large_mean(double mean, double deviation) {
  return deviation > 1e-12 * std::abs(mean) && deviation < 0.1 * std::abs(mean);
}

using ByLabel = std::vector<std::vector<double>>;

// Of one cell's labels. An empty `numbers` gives 1.
inline double product_at(const ByLabel& numbers, const Batch& cells, std::size_t i) {
  double product = 1;
  for (std::size_t mode = 0; mode < numbers.size(); ++mode)
    product *= numbers[mode][cells.index[mode][i]];
  return product;
}

class LabelScales {
 public:
  // Of these modes, with a geometric mean of 1 over the cells. `unit` brings the values near 1.
  LabelScales(const Bitif& cells, const ModeOrder& modes, double unit, Team& team);
  // For new labels of one mode, beside a model's own.
  LabelScales(const Bitif& cells, std::size_t mode, const NoiseScales& known, Team& team);

  [[nodiscard]] const NoiseScales& get() const { return scales_; }
  // Whether the cells' scales differ enough to change a fit.
  [[nodiscard]] bool matter() const;
  // It leaves out any quotient past those of the cells that gave the scales, as an outlier.
  [[nodiscard]] Bitif divide(const Bitif& cells, int threads) const;
  // What each row of a fit of the quotients is multiplied by, if it left this fraction unexplained.
  [[nodiscard]] ByLabel multipliers(double unexplained) const;

 private:
  void count(const Bitif& cells, Team& team);
  // Turns the counts into Kish's effective ones. A scale that one huge cell decided then counts 1.
  void discount(const Bitif& cells, Team& team);
  // Each label's sum of squared quotients, with its own scale left out.
  std::vector<double> squares_along(const Bitif& cells, std::size_t mode, double unit, Team& team);

  NoiseScales scales_;
  ByLabel counts_;
  double largest_ = HUGE_VAL;  // Of the quotients.
  double mean_square_ = 1;     // Of the cells' scales.
};

}  // namespace modeweave::detail
