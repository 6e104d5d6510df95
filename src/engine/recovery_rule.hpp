// The cell-by-cell steps of completion and robust PCA, which every back end runs as they stand.
//
// Both split the data as low_rank + rest. Where a cell is observed, robust PCA shrinks the rest,
// and completion holds it at zero. Elsewhere it is free. The rest is not stored, since
// target = data - rest + dual, where the dual variable is already divided by the penalty.
#pragma once

#include "core/host_device.hpp"

namespace modeweave::detail {

struct CellTotals {
  double largest;           // survey
  double missing;           // survey
  double squares;           // start: of the data. update: of the constraint's violation.
  double low_rank_squares;  // update
  double movement;          // update: the squares of the rest's change.

  MODEWEAVE_SHARED void add(const CellTotals& other) {
    largest = largest < other.largest ? other.largest : largest;
    missing += other.missing;
    squares += other.squares;
    low_rank_squares += other.low_rank_squares;
    movement += other.movement;
  }
};

struct CellRule {
  enum class Step { survey, start, update, finish };

  Step step = Step::survey;
  bool completion = false;
  // start multiplies the data by this, and finish the results.
  double scale = 1;
  double threshold = 0;
  // This iteration's penalty over the next one's.
  double decay = 1;
  // update: `low_rank` arrives as what the target loses.
  bool is_loss = false;

  // finish leaves robust PCA's sparse part in `target`.
  template <Step Which, class N>
  MODEWEAVE_SHARED void apply(N& data, N& low_rank, N& dual, N& target, CellTotals& totals) const {
    using T = typename N::Real;
    const bool missing = data.is_nan();
    const N known = missing ? N{} : data;
    if constexpr (Which == Step::survey) {
      totals.add({known.size(), missing ? 1.0 : 0.0, 0, 0, 0});
    } else if constexpr (Which == Step::start) {
      data = data * static_cast<T>(scale);
      dual = N{};
      target = known * static_cast<T>(scale);
      totals.squares += target.square();
    } else {
      if (is_loss) low_rank = target - low_rank;
      const N gap = known - low_rank + dual;
      const N rest = missing ? gap : completion ? N{} : shrunk(gap);
      if constexpr (Which == Step::update) {
        totals.squares += (known - low_rank - rest).square();
        totals.low_rank_squares += low_rank.square();
        totals.movement += (known + dual - target - rest).square();
        dual = (gap - rest) * static_cast<T>(decay);
        target = known - rest + dual;
      } else {
        low_rank = (completion && !missing ? known : low_rank) * static_cast<T>(scale);
        target = missing ? N{} : rest * static_cast<T>(scale);
      }
    }
  }

  // Calls body.operator()<step>().
  template <class Body>
  void with_step(const Body& body) const {
    if (step == Step::survey) body.template operator()<Step::survey>();
    if (step == Step::start) body.template operator()<Step::start>();
    if (step == Step::update) body.template operator()<Step::update>();
    if (step == Step::finish) body.template operator()<Step::finish>();
  }

 private:
  template <class N>
  [[nodiscard]] MODEWEAVE_SHARED N shrunk(N value) const {
    using T = typename N::Real;
    const auto cut = static_cast<T>(threshold);
    if constexpr (N::kComplex) {
      const T size = std::sqrt(value.square());
      return size > cut ? value * (1 - cut / size) : N{};
    } else {
      const T x = value.re();
      return N::of(x - (x > cut ? cut : x < -cut ? -cut : x));
    }
  }
};

}  // namespace modeweave::detail
