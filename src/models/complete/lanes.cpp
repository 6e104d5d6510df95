// Backfitting, with each part's prior learnt by empirical Bayes: MacKay's rule for the effects, and
// mean-field variational Bayes for CP. Each step lowers the expectation of
//
//   the sum of (y - mean - effects - CP)^2 / noise + the sum of (number - prior mean)^2 / variance.
#include "models/complete/lanes.hpp"

#include <numeric>

#include "core/line.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

using Fits = ByFit::Vector;

alignas(64) constexpr Fits kFoldOfLane{0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0};
alignas(64) constexpr Fits kIsUsed{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0};
constexpr std::size_t kCellsAhead = 24;

// 1 in the lanes that are fitted to this cell.
template <class Lanes>
[[gnu::always_inline]] inline Lanes weights_of(const ByFit& residuals) {
  return Lanes::at(&kIsUsed).except(Lanes::at(&kFoldOfLane), residuals.v[kFoldLane]);
}

struct alignas(64) LaneSums {
  Fits first{};
  Fits second{};
  Fits third{};
};

template <class Lanes>
[[gnu::always_inline]] inline void add_to(Fits& sum, const Lanes& term) {
  (Lanes::at(&sum) + term).store(&sum);
}

// Adds up what body(a line of zeros, sums, begin, end) gives. The runs do not depend on the
// threads, so neither does that.
template <class Body>
void add_over(LaneSums& total, std::size_t count, std::size_t cells, int threads,
              const Body& body) {
  const std::size_t grain = ceil_div(count, std::clamp<std::size_t>(cells >> 13, 1, 256));
  std::vector<LaneSums> parts(ceil_div(count, grain));
  parallel_chunks(count, grain, threads, [&](auto part, auto begin, auto end) {
    vectorized([=, sums = &parts[part]](auto bytes) {
      body(Line<float, bytes>::of(0), *sums, begin, end);
    });
  });
  for (const LaneSums& part : parts) {
    total.first += part.first;
    total.second += part.second;
    total.third += part.third;
  }
}

// A stable counting sort. `order` lists the cells, or else is null.
CellGroups sorted_by(const Matrix<Index>& coords, std::size_t mode, std::size_t size,
                     const std::uint32_t* order) {
  CellGroups groups{{},
                    std::vector<std::uint32_t>(size + 2),
                    Buffer<std::uint32_t>(coords.rows() + kCellsAhead, 0)};
  for (std::size_t cell = 0; cell < coords.rows(); ++cell)
    ++groups.starts[coords(cell, mode) + std::size_t{2}];
  std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
  for (std::uint32_t n = 0; n < coords.rows(); ++n) {
    const std::uint32_t cell = order != nullptr ? order[n] : n;
    groups.cells[groups.starts[coords(cell, mode) + std::size_t{1}]++] = cell;
  }
  groups.starts.pop_back();
  return groups;
}

}  // namespace

CellGroups by_label(const Matrix<Index>& coords, std::size_t mode, std::size_t size) {
  return sorted_by(coords, mode, size, nullptr);
}

CellGroups by_pair(const Matrix<Index>& coords, std::size_t first, std::size_t size,
                   std::size_t second, const CellGroups& of_second) {
  CellGroups groups = sorted_by(coords, first, size, of_second.cells.data());
  groups.starts.clear();
  for (std::uint32_t n = 0; n < coords.rows(); ++n) {
    const std::uint64_t key =
        std::uint64_t{coords(groups.cells[n], first)} << 32 | coords(groups.cells[n], second);
    if (n != 0 && key == groups.keys.back()) continue;
    groups.keys.push_back(key);
    groups.starts.push_back(n);
  }
  groups.starts.push_back(static_cast<std::uint32_t>(coords.rows()));
  return groups;
}

LaneFits::LaneFits(const Matrix<Index>& coords, const Shape& shape, Buffer<ByFit> targets,
                   int threads)
    : residuals(std::move(targets)), coords_(coords), shape_(shape), threads_(threads) {
  for (std::size_t mode = 0; mode < shape.size(); ++mode)
    add_effect(by_label(coords, mode, shape[mode]));
  update_noise();
}

void LaneFits::add_effect(CellGroups groups) {
  Effect& effect = effects.emplace_back();
  effect.values.assign(groups.count(), ByFit{});
  effect.groups = std::move(groups);
  effect.prior.variance.v = noise_.v / 3;
}

void LaneFits::add_pair_effects() {
  for (std::size_t first = 0; first < shape_.size(); ++first) {
    for (std::size_t second = first + 1; second < shape_.size(); ++second) {
      CellGroups groups = by_pair(coords_, first, shape_[first], second, effects[second].groups);
      const bool recurs = 20 * groups.count() < 19 * coords_.rows();
      add_effect(recurs ? std::move(groups) : CellGroups{{}, {0}, {}});
    }
  }
}

void LaneFits::update_effect(Effect& effect) {
  if (effect.values.empty()) return;
  const ByFit ridge{noise_.v / effect.prior.variance.v};
  LaneSums total;
  add_over(total, effect.values.size(), residuals.size(), threads_,
           [&, starts = effect.groups.starts.data(), cells = effect.groups.cells.data(),
            left = residuals.data()]<class Lanes>(const Lanes& zeros, LaneSums& sums,
                                                  std::size_t begin, std::size_t end) {
             for (std::size_t group = begin; group < end; ++group) {
               Lanes sum = zeros;
               Lanes count = zeros;
               for (std::size_t n = starts[group]; n < starts[group + 1]; ++n) {
                 __builtin_prefetch(left + cells[n + kCellsAhead], 1);
                 const auto weights = weights_of<Lanes>(left[cells[n]]);
                 sum = sum + weights * Lanes::at(left + cells[n]);
                 count = count + weights;
               }
               const Lanes old = Lanes::at(&effect.values[group]);
               const Lanes inverse = Lanes::of(1) / (count + Lanes::at(&ridge));
               const Lanes change = (sum - Lanes::at(&ridge) * old) * inverse;
               for (std::size_t n = starts[group]; n < starts[group + 1]; ++n)
                 (Lanes::at(left + cells[n]) - change).store(left + cells[n]);
               const Lanes value = old + change;
               value.store(&effect.values[group]);
               add_to(sums.first, value * value);
               add_to(sums.second, count * inverse);
             }
           });
  effect.freedom.v = total.second;
  effect.prior.variance.v = total.first / (total.second + 1e-6F) + 1e-6F * noise_.v;
}

void LaneFits::update_column(std::vector<LaneColumn>& component, std::size_t mode, bool learns) {
  LaneColumn& column = component[mode];
  std::array<std::pair<std::size_t, const LaneColumn::Row*>, kMaxOrder> others{};
  for (std::size_t m = 0, n = 0; m < shape_.size(); ++m) {
    if (m != mode) others[n++] = {m, component[m].rows.data()};
  }
  const ByFit ridge{noise_.v / column.prior.variance.v};
  const ByFit noise{learns ? noise_.v : Fits{}};
  LaneSums total;
  add_over(
      total, column.rows.size(), residuals.size(), threads_,
      [&, starts = effects[mode].groups.starts.data(), cells = effects[mode].groups.cells.data(),
       left = residuals.data(), coords = coords_.data(), order = shape_.size()]<class Lanes>(
          const Lanes& /*zeros*/, LaneSums& sums, std::size_t begin, std::size_t end) {
        // The other modes' products: of their means, and of their squares.
        const auto rest = [&](std::size_t cell) {
          const Index* const index = coords + cell * order;
          const LaneColumn::Row* row = others[0].second + index[others[0].first];
          Lanes mean = Lanes::at(&row->mean);
          Lanes square = Lanes::at(&row->square);
          for (std::size_t n = 1; n + 1 < order; ++n) {
            row = others[n].second + index[others[n].first];
            mean = mean * Lanes::at(&row->mean);
            square = square * Lanes::at(&row->square);
          }
          return std::pair(mean, square);
        };
        for (std::size_t group = begin; group < end; ++group) {
          LaneColumn::Row& own = column.rows[group];
          const Lanes old = Lanes::at(&own.mean);
          Lanes precision = Lanes::at(&ridge);
          Lanes sum = precision * Lanes::at(&column.prior.mean);
          for (std::size_t n = starts[group]; n < starts[group + 1]; ++n) {
            __builtin_prefetch(left + cells[n + kCellsAhead], 1);
            __builtin_prefetch(coords + cells[n + kCellsAhead] * order);
            const auto [other, squares] = rest(cells[n]);
            const auto weights = weights_of<Lanes>(left[cells[n]]);
            sum = sum + weights * other * (Lanes::at(left + cells[n]) + old * other);
            precision = precision + weights * squares;
          }
          const Lanes mean = Lanes::at(&kIsUsed) * sum / precision;
          const Lanes change = mean - old;
          for (std::size_t n = starts[group]; n < starts[group + 1]; ++n)
            (Lanes::at(left + cells[n]) - change * rest(cells[n]).first).store(left + cells[n]);
          const Lanes square = mean * mean + Lanes::at(&noise) / precision;
          mean.store(&own.mean);
          square.store(&own.square);
          add_to(sums.first, mean);
          add_to(sums.second, square);
          add_to(sums.third, Lanes::of(1) - Lanes::at(&ridge) / precision);
        }
      });
  column.freedom.v = total.third;
  if (!learns) return;
  // As ColumnPrior::of.
  const auto rows = static_cast<float>(column.rows.size());
  column.prior.mean.v = total.first / (rows + 1);
  const Fits variance = (total.second - column.prior.mean.v * total.first) / rows;
  const Fits least = 1e-6F * total.second / rows + 1e-12F;
  column.prior.variance.v = variance > least ? variance : least;
}

void LaneFits::update_noise() {
  LaneSums total;
  add_over(total, residuals.size(), residuals.size(), threads_,
           [left = residuals.data()]<class Lanes>(const Lanes& zeros, LaneSums& sums,
                                                  std::size_t begin, std::size_t end) {
             Lanes count = zeros;
             Lanes squares = zeros;
             for (std::size_t cell = begin; cell < end; ++cell) {
               const auto weights = weights_of<Lanes>(left[cell]);
               count = count + weights;
               squares = squares + weights * Lanes::at(left + cell) * Lanes::at(left + cell);
             }
             count.store(&sums.first);
             squares.store(&sums.second);
           });
  Fits spare = total.first;
  for (const Effect& effect : effects) spare -= effect.freedom.v;
  for (const std::vector<LaneColumn>& component : components) {
    for (const LaneColumn& column : component) spare -= column.freedom.v;
  }
  const Fits least = 0.1F * total.first + 1e-6F;
  noise_.v = total.second / (spare > least ? spare : least) + 1e-9F;
}

void LaneFits::sweep_effects() {
  for (Effect& effect : effects) update_effect(effect);
  update_noise();
}

// Its first mode is zero, so the residuals stay as they are.
void LaneFits::add_component(std::uint64_t seed) {
  std::vector<LaneColumn>& component = components.emplace_back();
  for (const Index size : shape_) {
    const bool is_first = component.empty();
    LaneColumn& column = component.emplace_back();
    column.prior.variance.v = is_first ? 0.03F * noise_.v : Fits{} + 1;
    column.rows.resize(size);
    for (LaneColumn::Row& row : column.rows) {
      // The folds start alike, so they mostly find the same component.
      row.mean.v = kIsUsed * (is_first ? 0 : static_cast<float>(3 * uniform(seed++) - 1));
      row.square.v = row.mean.v * row.mean.v;
    }
  }
}

void LaneFits::sweep_component(std::size_t component, bool learns) {
  for (std::size_t mode = 0; mode < shape_.size(); ++mode)
    update_column(components[component], mode, learns);
}

}  // namespace modeweave::detail
