#include "backends/cpu/sparse_engine.hpp"

#include "backends/cpu/engines.hpp"
#include "backends/cpu/row_updates.hpp"
#include "backends/cpu/stored_cells.hpp"
#include "backends/cpu/wide_gram.hpp"
#include "core/converted.hpp"
#include "core/flush_subnormals.hpp"
#include "engine/value_scale.hpp"

namespace modeweave::detail {

template <class T>
SparseEngine<T>::SparseEngine(const Bitif& tensor, std::size_t rank, ValueScale values, int threads)
    : Engine<T>(tensor.shape, values),
      tensor_(tensor),
      rank_(rank),
      threads_(threads),
      products_(rank == 0 ? nullptr
                          : std::make_unique<MttkrpEngine<T>>(tensor, rank, values.scale, threads)),
      solver_(rank, products_ ? products_->slots() : 0) {}

template <class T>
Rows<T> SparseEngine<T>::rows(std::size_t mode, Moment moment) {
  Rows<T> found = products_->rows(mode);
  if (moment == Moment::mean) return found;
  std::vector<Buffer<T>>& store = moment == Moment::variance ? variances_ : previous_;
  if (store.empty()) {
    const auto longest = static_cast<double>(std::ranges::max(tensor_.shape));
    require_memory(5 * longest * static_cast<double>(found.stride * sizeof(T)),
                   concat("factors of rank ", rank_, " for a mode of dimension ", longest));
    for (std::size_t m = 0; m < tensor_.order(); ++m)
      store.emplace_back(products_->rows(m).count * found.stride, T{0});
  }
  found.data = store[mode].data();
  return found;
}

template <class T>
void SparseEngine<T>::rows_changed(std::size_t mode) {
  products_->rows_changed(mode);
  if (training_.nearly_dense) training_.nearly_dense->factor_changed(tensor_.level_of(mode));
}

template <class T>
LevelFactors<T> SparseEngine<T>::level_factors() const {
  constexpr std::size_t kCachedBytes = 256 << 10;
  LevelFactors<T> factors{rank_, tensor_.order(), false, {}, {}};
  std::size_t rows = 0;
  for (std::size_t l = 0; l < tensor_.order(); ++l) {
    factors.means[l] = products_->row(l, 0);
    rows += tensor_.levels[l].rows();
  }
  factors.is_cached = rows * padded_stride<T>(rank_) * sizeof(T) <= kCachedBytes;
  return factors;
}

template <class T>
void SparseEngine<T>::set_factor(std::size_t mode, MatrixView<T> factor, Moment moment) {
  if (moment == Moment::mean) {
    rows_changed(mode);
    return products_->set_factor(mode, factor);
  }
  pad_rows(factor, tensor_.levels[tensor_.level_of(mode)], rows(mode, moment).data, threads_);
}

template <class T>
Matrix<T> SparseEngine<T>::take_factor(std::size_t mode, Moment moment, const T* absent) {
  if (moment == Moment::mean) return products_->take_factor(mode, absent);
  return unpad_rows(rows(mode, moment).data, rank_, tensor_.levels[tensor_.level_of(mode)],
                    threads_, absent);
}

template <class T>
UpdateSummary SparseEngine<T>::update(std::size_t mode, const RowUpdate& rule, const Bitif* part) {
  if (const auto* posterior = std::get_if<PosteriorStep>(&rule))
    return update_bands(mode, *posterior, part, [](const SliceBand&) {});
  if (const auto* push = std::get_if<Extrapolation>(&rule)) return extrapolate(mode, *push, {});
  const auto* linear = std::get_if<LinearSolve>(&rule);
  if (linear == nullptr) return apply(mode, rule, mttkrp(mode, rule).data);
  solver_.start(*linear);
  products_->replace_with_mttkrp(mode, [&](std::size_t slot, T* stretch, std::size_t count) {
    solver_.solve(slot, stretch, count);
  });
  return solver_.summary();
}

template <class T>
Rows<T> SparseEngine<T>::mttkrp(std::size_t mode, const RowUpdate& rule) {
  if (std::holds_alternative<Rescale>(rule)) return {};
  const auto* const counts = std::get_if<MultiplicativeStep>(&rule);
  const Rows<T> sums = products_->mttkrp_beside(mode, counts != nullptr);
  if (counts != nullptr && counts->is_boosted) {
    const T* const boosts = rows(mode, Moment::boost).data;
    parallel_chunks(sums.count * sums.stride, 1 << 16, threads_, [&](auto, auto begin, auto end) {
      for (std::size_t i = begin; i < end; ++i) sums.data[i] *= boosts[i];
    });
  }
  return sums;
}

template <class T>
Matrix<double> SparseEngine<T>::slice_sums(std::size_t mode, const RowUpdate& rule,
                                           const Bitif* part) {
  const Level& level = tensor_.levels[tensor_.level_of(mode)];
  const auto* const posterior = std::get_if<PosteriorStep>(&rule);
  if (posterior == nullptr)
    return converted<double>(unpad_rows(mttkrp(mode, rule).data, rank_, level, threads_));
  Matrix<double> sums(level.dimension, NormalEquations(rank_, padded_stride<T>(rank_)).size(), 0);
  sum_equations(mode, posterior->loss, part, [&](const SliceBand& band) {
    for (std::size_t i = 0; i < band.sums.count; ++i)
      std::copy_n(band.sums[i], sums.cols(), &sums(level.index_of(band.first_row + i), 0));
  });
  return sums;
}

template <class T>
UpdateSummary SparseEngine<T>::apply(std::size_t mode, const RowUpdate& rule, const T* sums) {
  rows_changed(mode);
  return apply_to_rows(rule, rows(mode), sums, threads_);
}

template <class T>
UpdateSummary SparseEngine<T>::extrapolate(std::size_t mode, const Extrapolation& rule,
                                           const std::vector<bool>& counted) {
  rows_changed(mode);
  return extrapolate_rows(rule, rows(mode), rows(mode, Moment::previous).data, counted, threads_);
}

template <class T>
void SparseEngine<T>::start_solve(std::size_t mode, const LinearSolve& rule,
                                  std::span<const Index> listed) {
  const Rows<T> factor = rows(mode);
  solver_.start(rule);
  products_->replace_with_mttkrp(mode, [&](std::size_t slot, T* stretch, std::size_t count) {
    const std::size_t first = (stretch - factor.data) / factor.stride;
    solver_.solve(
        slot, factor,
        {std::ranges::lower_bound(listed, first), std::ranges::lower_bound(listed, first + count)});
  });
}

template <class T>
void SparseEngine<T>::solve_rows(std::size_t mode, std::span<const Index> listed) {
  const std::size_t grain = std::max(kSolveChunk, ceil_div(listed.size(), products_->slots()));
  parallel_chunks(listed.size(), grain, threads_, [&](auto slot, auto begin, auto end) {
    const FlushSubnormals flush;
    solver_.solve(slot, rows(mode), listed.subspan(begin, end - begin));
  });
}

template <class T>
UpdateSummary SparseEngine<T>::update_bands(std::size_t mode, const PosteriorStep& rule,
                                            const Bitif* part, const BandVisitor& defer) {
  SlotTotals totals(band_slots(threads_), rule.total_count());
  rows_changed(mode);
  sum_equations(
      mode, rule.loss, part,
      [&, means = rows(mode), variances = rows(mode, Moment::variance)](const SliceBand& band) {
        defer(band);
        apply_to_band(rule, means, variances, band, totals.of(band.slot));
      });
  return {totals.sum()};
}

template <class T>
void SparseEngine<T>::sum_equations(std::size_t mode, LossFunction loss, const Bitif* part,
                                    const BandVisitor& visit) {
  const Bitif* const cells = part != nullptr ? part : &tensor_;
  const double scale = this->value_scale().scale;
  if (training_.cells != cells) training_ = {cells, decltype(training_.slices)(tensor_.order())};
  if (!traits_of(loss.kind).is_quadratic) {
    training_.nearly_dense.reset();
  } else if (!training_.nearly_dense && NearlyDense<T>::suits(*cells)) {
    training_.nearly_dense = std::make_unique<NearlyDense<T>>(*cells, scale, rank_, threads_);
  }
  LevelFactors<T> factors = level_factors();
  for (std::size_t l = 0; l < tensor_.order(); ++l)
    factors.variances[l] = rows(tensor_.levels[l].mode, Moment::variance).data;
  const std::size_t level = tensor_.level_of(mode);
  if (training_.nearly_dense) {
    training_.nearly_dense->sum_normal_equations(factors, level, visit);
  } else {
    std::optional<SliceOrder>& slices = training_.slices[level];
    sum_normal_equations(
        slices ? *slices
               : slices.emplace(std::span(&cells, 1), std::vector<std::uint8_t>(), level, threads_),
        scale, factors, loss, level, visit);
  }
}

// The cells that are not stored can only be summed as |M|^2 less the stored cells' share. That
// difference cancels, so it is taken in a wider type.
template <class T>
double SparseEngine<T>::squared_residual(std::span<const double> weights) {
  std::vector<WideGram> grams;
  for (std::size_t mode = 0; mode < tensor_.order(); ++mode)
    grams.push_back(wide_gram(rows(mode), rank_, {}, threads_));
  return static_cast<double>(stored_terms(weights) + squared_norm_of(weights, grams));
}

template <class T>
long double SparseEngine<T>::stored_terms(std::span<const double> weights) const {
  return parallel_sum(tensor_.blocks(), 8, threads_, [&](std::size_t block) {
    Batch batch;
    tensor_.block(block).decode(batch);
    std::vector<Wide<T>> terms(weights.size());
    Wide<T> sum = 0;
    for (std::size_t i = 0; i < batch.count; ++i) {
      std::ranges::copy(weights, terms.begin());
      for (std::size_t l = 0; l < tensor_.order(); ++l) {
        const T* row = products_->row(l, batch.index[l][i]);
        for (std::size_t r = 0; r < terms.size(); ++r) terms[r] *= row[r];
      }
      const Wide<T> value = batch.value[i] * this->value_scale().scale;
      sum += value * (value - 2 * std::reduce(terms.begin(), terms.end()));
    }
    return sum;
  });
}

template <class T>
LossSums SparseEngine<T>::loss_sum(LossFunction loss, const Bitif* part) {
  const Bitif* const cells = part != nullptr ? part : &tensor_;
  if (cells == training_.cells && training_.nearly_dense && loss.kind == Loss::gaussian) {
    if (const std::optional<double> squares =
            training_.nearly_dense->squared_errors(level_factors()))
      return {*squares / 2, *squares, *squares, 0, 0, 0};
  }
  return sum_loss(*cells, this->value_scale().scale, level_factors(), loss, threads_);
}

template <class T>
template <class Visit>
void SparseEngine<T>::pair_with_backup(const Visit& visit) {
  std::vector<std::span<T>> parts;
  std::size_t size = 0;
  for (std::size_t mode = 0; mode < tensor_.order(); ++mode) {
    rows_changed(mode);
    for (const Rows<T> own : {rows(mode), rows(mode, Moment::variance)})
      size += parts.emplace_back(own.data, own.count * own.stride).size();
  }
  backup_.resize(size, T{0});
  T* copy = backup_.data();
  for (const std::span<T> part : parts) visit(part, std::exchange(copy, copy + part.size()));
}

template <class T>
void SparseEngine<T>::back_up() {
  pair_with_backup([](std::span<T> own, T* copy) { std::ranges::copy(own, copy); });
}

template <class T>
void SparseEngine<T>::swap_with_backup() {
  pair_with_backup(
      [](std::span<T> own, T* copy) { std::swap_ranges(own.begin(), own.end(), copy); });
}

template <class T>
std::unique_ptr<TtmChain> SparseEngine<T>::ttm_chain(const std::vector<std::size_t>& ranks,
                                                     DType precision) {
  return make_cpu_ttm_chain(tensor_, this->value_scale().scale, ranks, precision, threads_);
}

template class SparseEngine<float>;
template class SparseEngine<double>;

}  // namespace modeweave::detail
