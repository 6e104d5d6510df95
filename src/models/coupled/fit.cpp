#include "core/blas.hpp"
#include "core/memory.hpp"
#include "models/coupled/variational.hpp"

namespace modeweave {

using namespace detail;

namespace {

void check_overlap(const std::vector<KnownCells>& blocks) {
  const std::size_t subjects = blocks[0].shape[0];
  std::vector<std::size_t> counts(subjects);
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    if (blocks[b].shape[0] != subjects)
      refuse("block ", b, " has dimension ", blocks[b].shape[0],
             " in the shared mode, but block 0 has ", subjects);
    for (std::size_t i = 0; i < subjects; ++i) counts[i] += blocks[b].has_subject[i] ? 1 : 0;
  }
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    bool overlaps = false;
    for (std::size_t i = 0; i < subjects; ++i)
      overlaps |= blocks[b].has_subject[i] && counts[i] > 1;
    if (!overlaps)
      refuse("block ", b, " has no label of the shared mode in common with another block");
  }
}

// `divisors` are those that gave the shared factor unit columns.
BlockModel block_model(const KnownCells& block, const std::vector<const Factor*>& means,
                       Factor scores, const std::vector<double>& divisors) {
  const std::size_t rank = scores.cols();
  const auto cells = static_cast<double>(block.count());
  BlockModel model{
      divisors, {}, std::vector<double>(rank), 1 - std::sqrt(block.squared_error(means) / cells)};
  block.for_each_term(means, [&](std::size_t, const std::vector<double>& terms) {
    for (std::size_t r = 0; r < rank; ++r) model.shares[r] += terms[r] * terms[r] / cells;
  });
  std::vector<double> scales;
  for (const double divisor : divisors) scales.push_back(divisor != 0 ? 1 / divisor : 0);
  model.factors.push_back(with_columns_scaled(std::move(scores), scales.data()));
  for (std::size_t m = 1; m < means.size(); ++m)
    std::ranges::transform(model.weights, normalize_columns(model.factors.emplace_back(*means[m])),
                           model.weights.begin(), std::multiplies{});
  for (std::size_t r = 0; r < rank; ++r) {
    scales[r] = std::copysign(1, model.weights[r]);
    model.weights[r] *= scales[r] * block.scale;
  }
  model.factors[1] = with_columns_scaled(std::move(model.factors[1]), scales.data());
  return model;
}

}  // namespace

CoupledModel coupled(const std::vector<CoupledBlock>& blocks, std::size_t rank,
                     const FitOptions& options, const Resources& resources) {
  const int threads = require_cpu("coupled CP", resources);
  check_rank(rank);
  check_options(options);
  if (blocks.size() < 2) refuse("coupled CP needs two blocks or more; for one, use cp");
  const auto width = static_cast<double>(MomentLayout(rank).width);
  double work = 0;
  double rows = 0;
  for (const CoupledBlock& block : blocks) {
    work += width * static_cast<double>(block.cells.nnz() * block.cells.order());
    rows = std::accumulate(block.cells.shape().begin(), block.cells.shape().end(), rows);
  }
  require_memory(8 * (6 + threads) * rows * width, "coupled CP of this rank");
  std::vector<KnownCells> known;
  for (const CoupledBlock& block : blocks) known.emplace_back(block, known.size(), threads);
  check_overlap(known);

  const SerialBlas serial_blas;
  auto [solver, trace] = drive_starts(
      [&](std::size_t start) {
        return std::make_unique<CoupledSolver>(known, rank, options, start);
      },
      racing_search(options, work, 2, 8, 20), options);
  CoupledModel model{
      record_of(std::move(trace), "variational Bayes", options), *solver->means_of(0)[0], {}};
  const std::vector<double> divisors = normalize_columns(model.scores);
  std::vector<Factor> scores = scores_by_block(known, *solver);
  std::vector<double> shares(rank);
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    BlockModel& own = model.blocks.emplace_back(
        block_model(known[b], solver->means_of(b), std::move(scores[b]), divisors));
    own.noise = std::sqrt(solver->noise(b)) * known[b].scale;
    std::rotate(own.factors.begin(), own.factors.begin() + 1,
                own.factors.begin() + static_cast<std::ptrdiff_t>(blocks[b].shared_mode) + 1);
    std::ranges::transform(shares, own.shares, shares.begin(), std::plus{});
  }
  const std::vector<std::size_t> order = largest_first(shares);
  model.scores = columns_at(model.scores, order);
  for (BlockModel& own : model.blocks) {
    for (Factor& factor : own.factors) factor = columns_at(factor, order);
    for (std::vector<double>* list : {&own.weights, &own.shares})
      std::ranges::transform(order, list->begin(), [old = *list](std::size_t r) { return old[r]; });
  }
  if (const auto dead = std::ranges::count_if(shares, [](double share) { return share < 1e-12; }))
    model.warnings.push_back(concat(dead, " component(s) have died, so a lower rank fits as well"));
  return model;
}

}  // namespace modeweave
