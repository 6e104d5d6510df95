// w (x - m)^2 is (sqrt(w) x - sqrt(w) m)^2. So a weighted fit is a plain one with one more mode,
// which has an index for each weight, and a frozen factor of their roots. No back end need know of
// weights.
#include <cmath>

#include "api/checks.hpp"
#include "dense/factors.hpp"
#include "models/cp/arguments.hpp"
#include "modeweave/study.hpp"

namespace modeweave {

using namespace detail;

CpModel<double> weighted_cp(const DenseView<double>& x, const double* weights, std::size_t rank,
                            const CpOptions& options, const Resources& resources) {
  const std::size_t order = x.shape.size();
  if (order >= kMaxOrder)
    refuse("an array with weights may have at most ", kMaxOrder - 1, " modes");
  if (is_likelihood(options.loss)) refuse("weights are for the Gaussian loss and Huber's");
  if (!options.checkpoint.empty() || !options.frozen.empty() || !options.mode_order.empty())
    refuse("a fit with weights takes no checkpoint, frozen modes or order of modes");
  std::vector<double> known(x.data, x.data + static_cast<std::size_t>(cells_in(x.shape)));
  std::vector<double> levels;
  for (std::size_t cell = 0; cell < known.size(); ++cell) {
    if (std::isnan(known[cell]) && options.missing == Missing::zero && weights[cell] != 0)
      refuse_cell_that_is_not_finite();
    if (std::isnan(known[cell])) continue;
    if (!(weights[cell] >= 0 && weights[cell] < 1e300))
      refuse("a weight is ", weights[cell], ", but must be finite, and 0 or more");
    if (weights[cell] == 0) known[cell] = std::nan("");
    if (weights[cell] != 0) levels.push_back(weights[cell]);
  }
  const std::size_t count = levels.size();
  const double mean =
      std::accumulate(levels.begin(), levels.end(), 0.0) / static_cast<double>(count);
  std::ranges::sort(levels);
  levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
  CpOptions own = options;
  if (count != known.size()) own.missing = Missing::unknown;
  if (levels.size() < 2) return cp<double>({known.data(), x.shape}, rank, own, resources);

  // The first start is the fit that takes the very light cells for gaps, since they may be wild.
  own.validation = 0;
  if (own.missing == Missing::zero) own.reg = own.reg.value_or(0);
  own.missing = Missing::unknown;
  own.goal = Goal::components;
  Matrix<std::int64_t> coords(count, order + 1);
  std::vector<double> values;
  for (std::size_t cell = 0; cell < known.size(); ++cell) {
    if (std::isnan(known[cell])) continue;
    for (std::size_t mode = order, rest = cell; mode-- > 0; rest /= x.shape[mode])
      coords(values.size(), mode) = static_cast<std::int64_t>(rest % x.shape[mode]);
    coords(values.size(), order) = std::ranges::lower_bound(levels, weights[cell]) - levels.begin();
    values.push_back(std::sqrt(weights[cell] / mean) * known[cell]);
    if (weights[cell] < 0.01 * mean &&
        4 * static_cast<std::size_t>(coords(values.size() - 1, order)) < levels.size())
      known[cell] = std::nan("");
  }
  CpModel<double> start;
  if (own.init.empty()) {
    start = cp<double>({known.data(), x.shape}, rank, own, resources);
    start.factors[0] = with_columns_scaled(std::move(start.factors[0]), start.weights.data());
    own.init = start.view().factors;
    own.svd_start = false;
    own.starts = own.starts.value_or(3);
  }
  for (double& level : levels) level = std::sqrt(level / mean);
  own.init.push_back({levels.data(), levels.size(), rank, 1, 0});
  own.frozen = {order};
  Shape shape = x.shape;
  shape.push_back(static_cast<Index>(levels.size()));
  const SparseTensor cells(coords.view(), std::span<const double>(values), shape,
                           {.threads = resources.threads});
  CpModel<double> model = cp<double>(cells, rank, own, resources);

  for (std::size_t r = 0; r < rank; ++r) model.weights[r] *= model.factors[order](0, r) / levels[0];
  model.factors.pop_back();
  const ModeOrder sorted = largest_first(model.weights);
  for (Factor& factor : model.factors) factor = columns_at(factor, sorted);
  std::ranges::sort(model.weights, std::greater{});
  model.data.column_norms.clear();
  model.data.prior_strengths.clear();
  std::erase_if(model.settings, [](const auto& setting) {
    return setting.first.starts_with("penalty/") || setting.first == "shares";
  });
  return model;
}

}  // namespace modeweave
