#include "analysis/rank_choice.hpp"
#include "api/checks.hpp"
#include "api/dense_fits.hpp"
#include "api/dense_ranks.hpp"
#include "api/fit.hpp"
#include "core/blas.hpp"
#include "core/converted.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/value_range.hpp"

namespace modeweave {

using namespace detail;

namespace {

CpModel<double> in_float64(const CpModel<float>& float32) {
  CpModel<double> model;
  model.weights.assign(float32.weights.begin(), float32.weights.end());
  for (const Matrix<float>& factor : float32.factors)
    model.factors.push_back(converted<double>(factor.view()));
  model.fit = float32.fit;
  model.data = float32.data;
  model.log_likelihood = float32.log_likelihood;
  return model;
}

// They come back in order.
std::vector<std::size_t> checked_ranks(std::vector<std::size_t> ranks, const Shape& shape,
                                       std::size_t seeds, const CpOptions& options) {
  if (ranks.empty()) refuse("ranks must name at least one rank");
  if (seeds < 1) refuse("seeds must be at least 1");
  if (!options.init.empty() || !options.checkpoint.empty())
    refuse("choosing a rank takes no init or checkpoint");
  for (const std::size_t rank : ranks) check_cp_arguments(shape, rank, options);
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  return ranks;
}

// Halves of `data` are fitted, unless the rank that predicts is sound too.
RankChoice conclude_from(std::vector<RankEvidence> evidence, const std::vector<std::size_t>& ranks,
                         Goal goal, const RankData& data, const CpOptions& options) {
  std::optional<std::size_t> recurring;
  const std::size_t predicting = first_near_lowest(evidence, options.loss);
  const RankEvidence& row = evidence[predicting];
  const bool serves_both = is_sound(row) && !std::isnan(row.agreement + row.core_consistency);
  if (goal == Goal::components && !serves_both)
    recurring = recurring_rank(data, ranks, predicting, options);
  return recommend_rank(std::move(evidence), options.loss, recurring);
}

}  // namespace

RankChoice choose_rank(const SparseTensor& x, std::vector<std::size_t> ranks, std::size_t seeds,
                       const CpOptions& options, const Resources& resources, DType precision) {
  const int threads = require_support(Work::analysis, resources);
  ranks = checked_ranks(std::move(ranks), x.shape(), seeds, options);
  Team alone;
  EngineCounts counts;
  const Bitif& tensor = Bitif::of(x);
  const bool is_dense = needs_only_mttkrp(work_of(options)) && is_mostly_stored(tensor);
  check_range(options.loss, options.missing, tensor, alone, threads);
  const bool stores_zeros =
      is_dense || visits_zeros(options) ||
      (samples_zeros(options) &&
       OddsSampler::is_needless(static_cast<double>(tensor.nnz), cells_in(tensor.shape)));
  const Bitif every_cell = stores_zeros ? with_every_cell(tensor, alone, threads) : Bitif{};
  const RankEngines engines{
      on_cpu(threads), [&](const Bitif& cells, std::size_t rank, const CpOptions& each) {
        if (precision == DType::float32)
          return in_float64(cp_of_shard<float>(cells, rank, each, resources, alone, counts));
        return cp_of_shard<double>(cells, rank, each, resources, alone, counts);
      }};
  // The other half's cells must be unknown, if a loss would visit them as zeros.
  CpOptions halved = options;
  if (visits_zeros(options)) halved.missing = Missing::unknown;
  const Goal usual = is_mostly_stored(tensor) ? Goal::components : Goal::prediction;
  return conclude_from(compare_ranks(engines, tensor, stores_zeros ? &every_cell : nullptr, ranks,
                                     seeds, options, threads),
                       ranks, options.goal.value_or(usual),
                       *stored_data(engines, visits_zeros(options) ? every_cell : tensor, threads),
                       halved);
}

template <class T>
RankChoice choose_rank(const DenseView<T>& x, std::vector<std::size_t> ranks, std::size_t seeds,
                       const CpOptions& options, const Resources& resources, DType precision) {
  const int threads = require_support(Work::analysis, resources);
  ranks = checked_ranks(std::move(ranks), x.shape, seeds, options);
  CpOptions chosen = options;
  const Goal goal = chosen.goal.emplace(options.goal.value_or(Goal::components));
  if (!needs_only_mttkrp(work_of(options)) || !may_compress(options) ||
      !compression_pays(x.shape, core_shape(x.shape, std::vector(x.shape.size(), ranks.back())))) {
    const LeftOut left_out = options.missing == Missing::unknown ? LeftOut::nans : LeftOut::zeros;
    return choose_rank(Bitif::wrap(from_dense(x, left_out, threads)), ranks, seeds, chosen,
                       resources, precision);
  }
  const SerialBlas serial_blas;
  const DenseRanks data(DenseArray<double>(x), ranks.back(), options.seed, threads);
  return conclude_from(data.compare(ranks, seeds, chosen), ranks, goal, data, chosen);
}

template RankChoice choose_rank(const DenseView<float>&, std::vector<std::size_t>, std::size_t,
                                const CpOptions&, const Resources&, DType);
template RankChoice choose_rank(const DenseView<double>&, std::vector<std::size_t>, std::size_t,
                                const CpOptions&, const Resources&, DType);

}  // namespace modeweave
