#include "models/tucker/tucker.hpp"

#include "core/blas.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

constexpr double kMaxCoreCells = 1 << 24;

void check_ranks(const Shape& shape, const std::vector<std::size_t>& ranks) {
  double cells = 1;
  double numbers = 0;
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    check_rank(ranks[mode]);
    if (ranks[mode] > shape[mode])
      refuse("the rank of mode ", mode, " is ", ranks[mode], ", but its dimension is only ",
             shape[mode]);
    cells *= static_cast<double>(ranks[mode]);
    numbers += static_cast<double>(shape[mode] * padded_stride<double>(ranks[mode]));
  }
  if (cells > kMaxCoreCells) refuse("the core would have ", cells, " cells, and the limit is 2^24");
  require_memory(4 * numbers * sizeof(double),
                 concat("factors for a mode of dimension ", std::ranges::max(shape)));
}

void check_init(const Shape& shape, const std::vector<std::size_t>& ranks, const TuckerView& init) {
  if (init.factors.empty()) return;
  if (init.factors.size() != shape.size())
    refuse("init has ", init.factors.size(), " factors, but the tensor has ", shape.size(),
           " modes");
  std::size_t cells = 1;
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    check_matrix(init.factors[mode], shape[mode], ranks[mode], concat("factor ", mode, " of init"));
    cells *= ranks[mode];
  }
  if (!init.core.empty())
    check_matrix<double>({init.core.data(), init.core.size(), 1}, cells, 1, "the core of init");
}

}  // namespace

TuckerFit::TuckerFit(Shape sizes, const Bitif* shard, const std::vector<std::size_t>& asked,
                     const TuckerOptions& chosen, Team& processes, int thread_count)
    : shape(std::move(sizes)),
      cells(shard),
      ranks(asked),
      options(chosen),
      team(processes),
      threads(thread_count) {
  if (shape.size() < 2) refuse("Tucker needs a tensor of order 2 or more");
  if (ranks.size() != shape.size())
    refuse("there are ", ranks.size(), " ranks, but the tensor has ", shape.size(), " modes");
  for (const std::size_t mode : shortest_first(shape)) {
    if (ranks[mode] != kWholeMode) {
      free_modes.push_back(mode);
      continue;
    }
    ranks[mode] = shape[mode];
    if (shape[mode] > kMaxRank) {
      refuse("mode ", mode, " has dimension ", shape[mode],
             ", but one that is left whole has at most ", kMaxRank);
    }
  }
  if (free_modes.empty()) refuse("every mode is left whole: there is nothing to fit");
  check_ranks(shape, ranks);
  check_init(shape, ranks, options.init);
  check_stopping(options.max_iters, options.tol);
  if (!(options.validation >= 0 && options.validation <= 0.5))
    refuse("validation is ", options.validation, ", but must be 0 to 0.5");
}

Control TuckerFit::control() const {
  std::vector<double> kind(ranks.begin(), ranks.end());
  for (std::size_t mode = 0; mode < ranks.size(); ++mode) kind[mode] *= is_whole(mode) ? -1 : 1;
  if (options.nonnegative) kind.push_back(-1);
  if (options.missing == Missing::unknown) kind.push_back(-2);
  return Control::of(options, cells, [this, kind](const Solver&) {
    return Identity{{"shape", {shape.begin(), shape.end()}},
                    {"kind of model", kind},
                    {"tensor's cells", halves(tensor_fingerprint)},
                    {"dtype", numbers(options.dtype)},
                    {"seed", halves(options.seed)}};
  });
}

TuckerModel fit_tucker(const TuckerEngines& engines, const TuckerFit& fit) {
  const bool has_gaps = fit.options.missing == Missing::unknown;
  if (has_gaps && fit.team.sum(static_cast<double>(fit.cells->nnz)) == 0)
    refuse("no cell is observed: there is nothing to fit");
  require_nonzero(joint_scale(measure_values(*fit.cells, fit.threads), fit.team));
  const SerialBlas serial_blas;
  return work_of(fit.options) == Work::tucker ? fit_by_hooi(*engines(*fit.cells), fit)
                                              : fit_by_blocks(engines, fit);
}

}  // namespace modeweave::detail
