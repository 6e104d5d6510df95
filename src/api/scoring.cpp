#include "modeweave/scoring.hpp"

#include "analysis/card_copy.hpp"
#include "analysis/updates.hpp"
#include "api/checks.hpp"
#include "backends/cpu/engines.hpp"
#include "core/threads.hpp"
#include "models/cp/arguments.hpp"

namespace modeweave {

using namespace detail;

Marginals marginals(const SparseTensor& x, Missing missing) {
  const Bitif& tensor = Bitif::of(x);
  Marginals sums;
  for (const Index dimension : tensor.shape) sums.emplace_back(dimension);
  Batch cells;
  for (std::size_t block = 0; block < tensor.blocks(); ++block) {
    tensor.read_entries(block, cells);
    if (missing == Missing::unknown) std::fill_n(cells.value, cells.count, 1.0);
    for (std::size_t m = 0; m < tensor.order(); ++m) {
      for (std::size_t i = 0; i < cells.count; ++i) sums[m][cells.index[m][i]] += cells.value[i];
    }
  }
  return sums;
}

Scores Scorer::scores_by(CellJudge judge, const Resources& resources) const {
  const int threads = require_support(Work::scoring, resources);
  const std::size_t count = judge.cells.rows;
  Scores scores{std::vector<double>(count), std::vector<double>(count),
                std::vector<std::int32_t>(count)};
  judge.surprise = scores.surprise.data();
  judge.expected = scores.expected.data();
  judge.reason = scores.reason.data();
  if (resources.device == Device::cuda) {
    const std::scoped_lock hold(on_card_->lock);
    cuda_judge(judge, on_card_->model, cuda_place(resources, threads));
  } else {
    parallel_chunks(count, 4096, threads, [&](auto, std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) judge.judge(i);
    });
  }
  return scores;
}

UpdatedModel update(const CpView<double>& model, const SparseTensor& x,
                    const UpdateOptions& options, const Resources& resources) {
  const int threads = require_support(Work::analysis, resources);
  check_model(model);
  check_rank(model.weights.size());
  const LossTraits& loss = traits_of(model.data.loss);
  if (!loss.is_quadratic && !loss.is_for_counts)
    refuse("a model with the loss '", loss.name,
           "' cannot be updated; only 'gaussian' and 'poisson' can");
  if (loss.is_for_counts && model.data.missing == Missing::unknown)
    refuse(
        "a Poisson model with missing='unknown' cannot be updated; fit it again, with it as init");
  if (std::ranges::any_of(model.data.constraints, shapes_columns))
    refuse(
        "a model with a smooth, unimodal or l1 mode cannot be updated; fit it again, with it as "
        "init");
  if (!(options.forget > 0 && options.forget <= 1))
    refuse("forget is ", options.forget, ", but must be above 0 and at most 1");
  if (x.order() != model.factors.size() || x.order() < 2)
    refuse("the tensor has ", x.order(), " modes, but the model has ", model.factors.size());
  if (x.nnz() == 0) refuse("the tensor has no cells to take in");
  const bool has_marginals = !options.marginals.empty() || model.data.missing == Missing::unknown;
  for (std::size_t m = 0; m < x.order(); ++m) {
    const MatrixView<double> factor = model.factors[m];
    check_matrix(factor, factor.rows, factor.cols, concat("factor ", m));
    if (x.shape()[m] < factor.rows)
      refuse("mode ", m, " has dimension ", x.shape()[m], ", but the model's has ", factor.rows);
    if (has_marginals &&
        (m >= options.marginals.size() || options.marginals[m].size() != factor.rows))
      refuse("the marginals of mode ", m, " are missing, or do not match it");
    require_memory(48.0 * x.shape()[m] * static_cast<double>(factor.cols), "the new factors");
  }
  const Bitif& tensor = Bitif::of(x);
  const auto make_engine = [&](const CpView<double>& faded, ValueScale values) {
    return make_sum_engine(faded, tensor, values, threads);
  };
  UpdatedModel next{updated_model(model, tensor, options, make_engine, threads), {}};
  if (has_marginals) next.marginals = marginals(x, model.data.missing);
  for (std::size_t m = 0; m < next.marginals.size(); ++m) {
    for (std::size_t i = 0; i < options.marginals[m].size(); ++i)
      next.marginals[m][i] += options.forget * options.marginals[m][i];
  }
  return next;
}

}  // namespace modeweave
