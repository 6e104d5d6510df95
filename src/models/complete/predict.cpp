#include "core/errors.hpp"
#include "core/threads.hpp"
#include "models/complete/lanes.hpp"
#include "solve/family.hpp"
#include "solve/leaders.hpp"

namespace modeweave {

using namespace detail;

namespace {

class CellPredictor {
 public:
  CellPredictor(const CompletionView& model, std::size_t order)
      : model_(model), sums_(model.members.rows) {
    if (order != model.rows.size())
      refuse("the coordinates have ", order, " modes, but the model has ", model.rows.size());
    check_order(order);
    auto width = static_cast<double>(sums_.size());
    bool is_whole = model.range.size() == 4 && model.range[0] <= model.range[1] &&
                    model.range[2] > 0 && model.members.cols == 4 &&
                    model.pairs.size() == order * (order - 1) / 2 &&
                    model.pair_effects.size() == model.pairs.size();
    for (std::size_t m = 0; is_whole && m < sums_.size(); ++m) {
      width += model.members(m, 3);
      is_whole =
          model.members(m, 3) >= 0 && model.members(m, 0) >= 0 && model.members(m, 0) < kTransforms;
    }
    for (const MatrixView<float>& rows : model.rows)
      is_whole = is_whole && rows.rows > 1 && static_cast<double>(rows.cols) == width;
    for (std::size_t p = 0; is_whole && p < model.pairs.size(); ++p)
      is_whole = model.pair_effects[p].rows == model.pairs[p].size() &&
                 model.pair_effects[p].cols == sums_.size();
    if (!is_whole) refuse("the model's arrays do not match");
  }

  // index(mode) is the cell's.
  template <class IndexOf>
  double operator()(const IndexOf& index) {
    const std::size_t order = model_.rows.size();
    std::array<std::size_t, kMaxOrder> places{};
    terms_.assign(model_.rows[0].cols, 1);
    for (std::size_t m = 0; m < sums_.size(); ++m) sums_[m] = model_.members(m, 1);
    for (std::size_t mode = 0; mode < order; ++mode) {
      const MatrixView<float> rows = model_.rows[mode];
      places[mode] = std::min(static_cast<std::size_t>(index(mode)), rows.rows - 1);
      for (std::size_t m = 0; m < sums_.size(); ++m) sums_[m] += rows(places[mode], m);
      for (std::size_t r = sums_.size(); r < rows.cols; ++r) terms_[r] *= rows(places[mode], r);
    }
    for (std::size_t first = 0, p = 0; first < order; ++first) {
      for (std::size_t second = first + 1; second < order; ++second, ++p) {
        const std::uint64_t key = std::uint64_t{places[first]} << 32 | places[second];
        const auto found = std::ranges::lower_bound(model_.pairs[p], key);
        if (found == model_.pairs[p].end() || *found != key) continue;
        for (std::size_t m = 0; m < sums_.size(); ++m)
          sums_[m] +=
              model_.pair_effects[p](static_cast<std::size_t>(found - model_.pairs[p].begin()), m);
      }
    }
    const auto within_range = [&](double value) {
      return std::clamp(value, model_.range[0], model_.range[1]);
    };
    const double unit = model_.range[2];
    double blend = unit * model_.range[3];
    for (std::size_t m = 0, r = sums_.size(); m < sums_.size(); ++m) {
      for (const std::size_t end = r + static_cast<std::size_t>(model_.members(m, 3)); r < end; ++r)
        sums_[m] += terms_[r];
      blend += model_.members(m, 2) *
               within_range(
                   unit * untransformed(static_cast<std::size_t>(model_.members(m, 0)), sums_[m]));
    }
    return within_range(blend);
  }

 private:
  const CompletionView& model_;
  std::vector<double> sums_;  // Each member's.
  std::vector<double> terms_;
};

}  // namespace

CompletionView CompletionModel::view() const {
  CompletionView own{range, members.view(), {}, {pairs.begin(), pairs.end()}, {}};
  for (const Matrix<float>& table : rows) own.rows.push_back(table.view());
  for (const Matrix<float>& table : pair_effects) own.pair_effects.push_back(table.view());
  return own;
}

std::vector<double> predict(const CompletionView& model, MatrixView<std::int64_t> cells,
                            const Resources& resources) {
  const CellPredictor checked(model, cells.cols);
  std::vector<double> values(cells.rows);
  parallel_chunks(cells.rows, 4096, require_cpu("complete", resources),
                  [&](auto, auto begin, auto end) {
                    CellPredictor predictor = checked;
                    for (std::size_t cell = begin; cell < end; ++cell)
                      values[cell] = predictor([&](std::size_t mode) { return cells(cell, mode); });
                  });
  return values;
}

TopIndices top(const CompletionView& model, const Exclusions& excluded, std::size_t mode,
               MatrixView<std::int64_t> queries, std::size_t count, const Resources& resources) {
  const CellPredictor checked(model, queries.cols);
  check_mode(mode, queries.cols);
  const std::size_t size = model.rows[mode].rows - 1;
  TopIndices best = empty_answers(queries.rows, count, size);
  parallel_for(queries.rows, require_cpu("complete", resources),
               [&](std::size_t query, std::size_t) {
                 CellPredictor predictor = checked;
                 std::vector<double> values(size);
                 for (std::size_t i = 0; i < size; ++i)
                   values[i] = predictor([&](std::size_t m) {
                     return m == mode ? static_cast<std::int64_t>(i) : queries(query, m);
                   });
                 Leaders leaders(count, excluded.of(queries, query));
                 leaders.consider(values.data(), size, std::identity{});
                 leaders.write(best, query);
               });
  return best;
}

}  // namespace modeweave
