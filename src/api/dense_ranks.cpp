#include "api/dense_ranks.hpp"

#include "analysis/diagnostics.hpp"
#include "analysis/rank_choice.hpp"
#include "api/dense_fits.hpp"
#include "backends/cpu/engines.hpp"
#include "core/random.hpp"

namespace modeweave::detail {
namespace {

Shape core_for(const Shape& shape, std::size_t rank) {
  return core_shape(shape, std::vector(shape.size(), rank));
}

// One from each stretch of cells. They are few enough for the others to fill them in well.
ModeOrder hidden_cells(std::size_t cells, std::uint64_t seed) {
  constexpr std::size_t kEnough = 100'000;
  const std::size_t stretch = std::max<std::size_t>(cells / kEnough, 16);
  ModeOrder hidden;
  for (std::size_t first = 0; first + stretch <= cells; first += stretch)
    hidden.push_back(first + mix(mix(~seed) + first) % stretch);
  return hidden;
}

double value_at(const CpModel<double>& model, std::size_t cell) {
  std::vector<double> terms = model.weights;
  for (std::size_t mode = model.factors.size(); mode-- > 0; cell /= model.factors[mode].rows()) {
    const double* const row = &model.factors[mode](cell % model.factors[mode].rows(), 0);
    for (std::size_t r = 0; r < terms.size(); ++r) terms[r] *= row[r];
  }
  return std::reduce(terms.begin(), terms.end());
}

}  // namespace

DenseRanks::DenseRanks(DenseArray<double> x, std::size_t highest_rank, std::uint64_t seed,
                       int threads)
    : x_(std::move(x)),
      highest_rank_(highest_rank),
      seed_(seed),
      threads_(threads),
      values_(measure_values(x_.view(), threads)),
      compression_(
          compress(x_.view(), values_.scale, core_for(x_.shape, highest_rank), seed, threads)) {}

CpModel<double> DenseRanks::fit(std::size_t rank, const CpOptions& options) const {
  return cp_on_core(compression_.within(core_for(x_.shape, rank), seed_), values_, rank, options,
                    threads_);
}

double DenseRanks::core_consistency(const CpModel<double>& model) const {
  return detail::core_consistency(
      *make_dense_tucker_engine(x_.view(), values_.scale, values_, threads_), 1, false,
      model.view(), threads_);
}

// A half has its own compression. Within the whole's, even its noise would agree with the other's.
std::unique_ptr<RankData> DenseRanks::part(std::size_t mode,
                                           const std::vector<bool>& is_kept) const {
  ModeOrder indices = natural_order(is_kept.size());
  std::erase_if(indices, [&](std::size_t i) { return !is_kept[i]; });
  auto half = std::make_unique<DenseRanks>(slices_at(x_.view(), mode, indices), highest_rank_,
                                           seed_, threads_);
  half->x_.cells = Buffer<double>();  // It is only ever fitted.
  return half->values_.squared_norm != 0 ? std::move(half) : nullptr;
}

// Spare directions would keep whatever the cells began as, so the core grows as they settle.
DenseRanks DenseRanks::without(const ModeOrder& hidden) const {
  constexpr int kRoundsASize = 3;
  DenseArray<double> rest = x_;
  for (const std::size_t cell : hidden) rest.cells[cell] = 0;
  const Shape largest = core_for(x_.shape, highest_rank_);
  Shape sizes(largest.size());
  for (Index most = 1; sizes != largest; most *= 2) {
    std::ranges::transform(largest, sizes.begin(),
                           [&](Index size) { return std::min(size, most); });
    for (int round = 0; round < kRoundsASize; ++round) {
      const DenseArray<double> model =
          compress(rest.view(), values_.scale, sizes, seed_, threads_).decompressed(threads_);
      for (const std::size_t cell : hidden) rest.cells[cell] = model.cells[cell] / values_.scale;
    }
  }
  return {std::move(rest), highest_rank_, seed_, threads_};
}

std::vector<RankEvidence> DenseRanks::compare(const std::vector<std::size_t>& ranks,
                                              std::size_t seeds, const CpOptions& options) const {
  const ModeOrder hidden = hidden_cells(x_.cells.size(), seed_);
  const DenseRanks training = without(hidden);
  double squares = 0;
  for (const std::size_t cell : hidden) squares += std::pow(x_.cells[cell] * values_.scale, 2);
  if (squares == 0 || training.values_.squared_norm == 0)
    refuse("the tensor has too few nonzeros to hold some out and choose a rank");
  std::vector<RankEvidence> evidence;
  for (const std::size_t rank : ranks) {
    const CpModel<double> model = training.fit(rank, options);
    double errors = 0;
    for (const std::size_t cell : hidden)
      errors += std::pow((value_at(model, cell) - x_.cells[cell]) * values_.scale, 2);
    evidence.push_back(evidence_of(*this, fits_from_seeds(*this, true, rank, seeds, options)));
    evidence.back().held_out_error = std::sqrt(errors / squares);
    if (options.progress) options.progress(evidence.size(), evidence.back().held_out_error);
  }
  return evidence;
}

}  // namespace modeweave::detail
