// The starts race on compressed slices where they can, and the winner is polished on the whole.
#include "core/blas.hpp"
#include "core/memory.hpp"
#include "core/random.hpp"
#include "dense/compression.hpp"
#include "models/parafac2/model.hpp"
#include "models/parafac2/solvers.hpp"
#include "solve/heuristics.hpp"

namespace modeweave {

using namespace detail;

namespace {

// A start that leads early is no likelier to end lowest, so the race is long, and has few starts.
constexpr std::size_t kRaceLength = 150;
constexpr double kRaceCost = 25;
// The first penalty on loose profiles: from a random start, and from a fit with no bound on them.
constexpr double kLoosePenalty = 0.003;
constexpr double kFirmPenalty = 0.1;

struct Fitted {
  Parafac2Parts parts;
  Trace trace;
};

ScaledSlices checked_slices(const std::vector<Slice>& given, std::size_t rank,
                            const Parafac2Options& options, const Resources& resources) {
  const int threads = require_cpu("PARAFAC2", resources);
  check_rank(rank);
  check_options(options.fit);
  ScaledSlices slices(given, threads);
  double rows = 0;
  for (std::size_t k = 0; k < slices.count(); ++k) {
    if (slices.rows(k) < rank)
      refuse("slice ", k, " has ", slices.rows(k), " rows, which is fewer than the rank, ", rank);
    rows += static_cast<double>(slices.rows(k));
  }
  if (slices.cols() < rank)
    refuse("the slices have ", slices.cols(), " columns, which is fewer than the rank, ", rank);
  require_memory(64 * (rows + static_cast<double>(slices.cols())) * static_cast<double>(rank),
                 "PARAFAC2 of this rank");
  return slices;
}

double sweep_work(const ScaledSlices& slices, std::size_t rank) {
  const auto columns = static_cast<double>(rank);
  return columns * (2 * slices.stored_cells() +
                    100 * static_cast<double>(slices.count()) * columns * columns);
}

Parafac2Parts random_start(const Parafac2Problem& problem, std::size_t rank, std::size_t start) {
  const ScaledSlices& slices = problem.slices;
  Factor identity(rank, rank, 0);
  for (std::size_t r = 0; r < rank; ++r) identity(r, r) = 1;
  return {Factor(slices.count(), rank, 1), std::move(identity),
          random_factor(slices.cols(), rank, mix(problem.options.fit.seed) + start,
                        !problem.options.nonnegative[1] && !problem.options.nonnegative[2]),
          slices.column_means_at_gaps()};
}

template <class Make>
Fitted fitted_by(const Make& make, const Search& search, const FitOptions& options) {
  auto [solver, trace] = drive_starts(make, search, options);
  return {solver->parts(), std::move(trace)};
}

Fitted raced(const Parafac2Problem& problem, std::size_t rank) {
  const FitOptions& options = problem.options.fit;
  const auto make = [&](std::size_t start) {
    return std::make_unique<DirectFitting>(problem, random_start(problem, rank, start));
  };
  const double work = kRaceCost * sweep_work(problem.slices, rank);
  return fitted_by(make, racing_search(options, work, work < 5e8 ? 4 : 2, 10, kRaceLength),
                   options);
}

Fitted polished(const Parafac2Problem& problem, const Parafac2Parts& start) {
  const FitOptions& options = problem.options.fit;
  return fitted_by([&](std::size_t) { return std::make_unique<DirectFitting>(problem, start); },
                   {{0}, Plateau::with_momentum(options.tol)}, options);
}

// By subspace iteration.
Factor leading_columns(const ScaledSlices& slices, std::size_t count, std::uint64_t seed) {
  Factor basis = random_factor(slices.cols(), count, ~seed);
  std::vector<Factor> left(slices.count());
  for (int pass = 0; pass < 2; ++pass) {
    slices.for_each_product(basis, [&](std::size_t k, Factor rows) { left[k] = std::move(rows); });
    const Factor rows = orthonormal_rows(
        converted<double>(slices.summed_products(left).view().transposed()), count);
    basis = converted<double>(rows.view().transposed());
  }
  return basis;
}

Fitted with_free_profiles(const Parafac2Problem& problem, std::size_t rank) {
  ScaledSlices& slices = problem.slices;
  const std::size_t width = std::min(3 * rank + 4, slices.cols());
  const bool pays =
      slices.stored_cells() > 2.0 * static_cast<double>(slices.count() * width * width);
  if (!pays || slices.gaps() != 0 || problem.options.nonnegative[2] ||
      problem.options.fit.tol == 0 || !is_on("compression"))
    return raced(problem, rank);
  const Factor basis = leading_columns(slices, width, problem.options.fit.seed);
  ScaledSlices small = slices.compressed(basis);
  Fitted rough = raced({small, problem.options}, rank);
  rough.parts.loadings = times(basis, rough.parts.loadings);
  Fitted whole = polished(problem, rough.parts);
  whole.trace.settings["starts"] = rough.trace.settings["starts"];
  whole.trace.settings["moves/compression"] = std::int64_t{1};
  return whole;
}

void drop_signs(Parafac2Parts& parts, const Parafac2Options& options) {
  const auto drop = [](Factor& factor) {
    for (double& cell : cells_of(factor)) cell = std::abs(cell);
  };
  std::ranges::for_each(parts.profiles, drop);
  if (options.nonnegative[0]) drop(parts.scores);
  if (options.nonnegative[2]) drop(parts.loadings);
}

Parafac2 standard_model(Parafac2Parts parts, double norm) {
  std::vector<double> weights(parts.scores.cols(), norm);
  return in_standard_form({std::move(weights), std::move(parts.scores), std::move(parts.profiles),
                           std::move(parts.loadings)});
}

// Its first start is the fit with no bound, and that is often almost the answer.
Fitted with_bounded_profiles(const Parafac2Problem& problem, std::size_t rank) {
  const FitOptions& options = problem.options.fit;
  Search search = racing_search(options, kRaceCost * sweep_work(problem.slices, rank), 2, 4, 0);
  const auto make = [&](std::size_t start) {
    if (start != 0 || options.tol == 0)
      return std::make_unique<TiedProfiles>(problem, random_start(problem, rank, start),
                                            kLoosePenalty);
    Parafac2Options loose{options, {problem.options.nonnegative[0]}};
    loose.fit.starts.reset();
    Parafac2Parts parts = with_free_profiles({problem.slices, loose}, rank).parts;
    Factor filling = std::move(parts.filling);
    const Parafac2 free = standard_model(std::move(parts), 1);
    parts = {with_columns_scaled(free.scores, free.weights.data()),
             {},
             free.loadings,
             std::move(filling),
             free.profiles};
    drop_signs(parts, problem.options);
    parts.common = common_part({free.weights, {}, parts.profiles, {}});
    return std::make_unique<TiedProfiles>(problem, std::move(parts), kFirmPenalty);
  };
  return fitted_by(make, search, options);
}

// With no noise, a slice's cross products along the loadings are diag(a) H'H diag(a).
Factor first_scores(const ScaledSlices& slices, const Factor& common, const Factor& loadings,
                    bool is_nonnegative) {
  const std::size_t rank = common.rows();
  const Factor cross = cross_product(common, common);
  Factor scores(slices.count(), rank);
  slices.for_each_product(
      solved(cross_product(loadings, loadings), loadings), [&](std::size_t k, const Factor& rows) {
        const Factor own = cross_product(rows, rows);
        Factor signs = hadamard(own, cross);
        diagonalize(signs);
        for (std::size_t r = 0; r < rank; ++r)
          scores(k, r) = std::copysign(std::sqrt(own(r, r) / std::max(cross(r, r), 1e-100)),
                                       is_nonnegative ? 1 : signs(rank - 1, r));
      });
  return scores;
}

Parafac2Model concluded(Parafac2 model, Trace trace, ScaledSlices& slices,
                        const Parafac2Options& options) {
  const std::vector<double> errors = squared_errors(model, slices);
  trace.history.back() = 1 - std::sqrt(std::accumulate(errors.begin(), errors.end(), 0.0));
  const char* const method = options.nonnegative[1] ? "HALS with tied profiles" : "direct fitting";
  return {std::move(model), record_of(std::move(trace), method, options.fit)};
}

}  // namespace

Parafac2Model parafac2(const std::vector<Slice>& slices, std::size_t rank,
                       const Parafac2Options& options, const Resources& resources) {
  const SerialBlas serial_blas;
  ScaledSlices data = checked_slices(slices, rank, options, resources);
  const Parafac2Problem problem{data, options};
  Fitted found = options.nonnegative[1] ? with_bounded_profiles(problem, rank)
                                        : with_free_profiles(problem, rank);
  Parafac2Model model = concluded(standard_model(std::move(found.parts), data.norm()),
                                  std::move(found.trace), data, options);
  if (model.weights.back() < 1e-8 * model.weights.front())
    model.warnings.emplace_back("a component has died; lower the rank");
  return model;
}

Parafac2Model project(const Parafac2& model, const std::vector<Slice>& slices,
                      const Parafac2Options& options, const Resources& resources) {
  const SerialBlas serial_blas;
  const std::size_t rank = model.weights.size();
  ScaledSlices data = checked_slices(slices, rank, options, resources);
  check_parafac2(model, &data);
  const Parafac2Problem problem{data, options, true};
  Parafac2Parts start{{}, common_part(model), model.loadings, data.column_means_at_gaps()};
  data.fill(start.filling);
  const bool keeps_signs = options.nonnegative[0] || options.nonnegative[1] ||
                           std::ranges::min(cells_of(model.scores)) >= 0;
  start.scores = first_scores(data, start.common, start.loadings, keeps_signs);
  Fitted found = polished(problem, start);
  if (options.nonnegative[1]) {
    start = std::move(found.parts);
    drop_signs(start, options);
    found = fitted_by(
        [&](std::size_t) { return std::make_unique<TiedProfiles>(problem, start, kFirmPenalty); },
        {{0}, Plateau::with_momentum(options.fit.tol)}, options.fit);
  }
  Parafac2 newer{model.weights, std::move(found.parts.scores), std::move(found.parts.profiles),
                 model.loadings};
  const Factor usual = cross_product(Factor(model.scores.rows(), 1, 1), model.scores);
  for (std::size_t k = 0; k < data.count(); ++k) {
    // Only a whole slice's signs are free, so they follow the model's.
    const bool turns =
        !keeps_signs && inner_product({&newer.scores(k, 0), rank}, cells_of(usual)) < 0;
    for (double& cell : cells_of(newer.profiles[k])) cell *= turns ? -1 : 1;
    for (std::size_t r = 0; r < rank; ++r)
      newer.scores(k, r) *=
          (turns ? -data.norm() : data.norm()) / std::max(model.weights[r], 1e-300);
  }
  return concluded(std::move(newer), std::move(found.trace), data, options);
}

}  // namespace modeweave
