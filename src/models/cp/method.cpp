#include "models/cp/method.hpp"

#include <cmath>

#include "core/converted.hpp"
#include "core/random.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/start.hpp"
#include "sparse/fingerprint.hpp"

namespace modeweave::detail {

// A change counts against the fit itself if that is small, and against the error if that is. So
// neither a poor fit nor a large mean hides progress. One slow iteration may only be a turn of the
// momentum, and changes that grow are the end of a swamp.
template <class T>
bool CpMethod<T>::has_settled(std::span<const double> fits, double tol) const {
  constexpr std::size_t kSlowIterations = 3;
  constexpr double kRounding = 8 * std::numeric_limits<T>::epsilon();
  const std::size_t count = free_.size() > 1 ? kSlowIterations : 1;
  if (fits.size() <= count) return false;
  const double fit = fits.back();
  const double bar = std::min(tol, std::max(tol * std::max(4 * fit * (1 - fit), 1e-2), kRounding));
  const auto change = [&](std::size_t back) {
    return std::abs(fits[fits.size() - 1 - back] - fits[fits.size() - 2 - back]);
  };
  for (std::size_t back = 0; back < count; ++back) {
    if (!(change(back) < bar)) return false;
  }
  return change(0) <= std::max({change(count - 1), 0.01 * bar, kRounding});
}

template <class T>
std::optional<StopReason> CpMethod<T>::reason_to_stop(std::span<const double> history,
                                                      double tol) const {
  return has_settled(history, tol) ? std::optional(StopReason::converged) : std::nullopt;
}

// No other start could be better than an exact fit.
template <class T>
double CpMethod<T>::merit(std::span<const double> history) const {
  return !fit_.options.starts &&
                 1 - history.back() < std::sqrt(std::numeric_limits<T>::epsilon()) / 10
             ? HUGE_VAL
             : history.back();
}

template <class T>
Extrapolation::Path CpMethod<T>::bounded_path(std::size_t mode) const {
  using Path = Extrapolation::Path;
  return is_nonnegative(fit_.options, mode) ? Path::clipped_at_zero : Path::straight;
}

template <class T>
void CpMethod<T>::extrapolate(std::size_t mode, Extrapolation::Path path,
                              std::span<const double> sizes, ColumnSize kind,
                              const Receiver& receive) {
  // The first time, there is no change to go by.
  const double step = updates_ > free_.size() + 1 ? momentum_.step() : 0;
  std::vector<double> coefficients(2 * rank_);
  for (std::size_t r = 0; r < rank_; ++r)
    Extrapolation::set_column<T>(rank_, r, sizes[r], coefficients.data());
  engine_.update_later(mode, Extrapolation{rank_, step, path, coefficients.data()}, nullptr,
                       {.size = kind}, receive);
}

template <class T>
std::optional<std::size_t> CpMethod<T>::lagging_mode(std::size_t mode) {
  if (!extrapolates() || updates_++ == 0) return std::nullopt;
  return mode == free_[0] ? free_.back() : *(std::ranges::find(free_, mode) - 1);
}

template <class T>
void CpMethod<T>::keep_momentum(SavedState& state) {
  std::uint64_t has_previous = extrapolates() && updates_ != 0 ? 1 : 0;
  state.keep(&has_previous);
  state.keep(&momentum_);
  if (has_previous == 0) return;
  state.keep(&updates_);
  for (const std::size_t mode : free_) state.keep_factor(engine_, mode, rank_, Moment::previous);
}

template <class T>
std::vector<Setting> CpMethod<T>::settings(std::uint32_t version) const {
  const CpOptions& options = fit_.options;
  const bool validates = options.missing == Missing::unknown && options.tol > 0;
  const bool was_float64 = version == 1 && !needs_only_mttkrp(work_of(options));
  std::vector<Setting> settings = {
      {"shape", {shape_.begin(), shape_.end()}},
      Setting::of("tensor", std::sqrt(values_.squared_norm) / values_.scale),
      Setting::of("rank", rank_),
      Setting::of("kind of model", options.loss, options.nonnegative, options.missing),
      Setting::of("dtype", was_float64 || fit_.stage.is_narrow != 0 ? sizeof(double) : sizeof(T)),
      Setting::of_word("seed", options.seed),
      Setting::of("penalty", options.reg.value_or(-1), options.l1),
      {"set or order of modes to update", {free_.begin(), free_.end()}},
      Setting::of("validation share", validates ? options.validation : 0)};
  // Among the kind, since a fit with none must have the settings that released files have.
  if (!options.constraints.empty())
    settings[3].values.push_back(static_cast<double>(fingerprint_of_constraints(options) >> 32));
  if (version == 1) return settings;
  std::uint64_t frozen = 0;
  for (std::size_t mode = 0; mode < options.init.size(); ++mode) {
    if (fit_.is_frozen(mode)) frozen = mix(frozen + fingerprint(options.init[mode]));
  }
  settings.push_back(Setting::of_word("tensor", fit_.tensor_fingerprint));
  settings.push_back(Setting::of_word("frozen factor", frozen));
  settings.push_back(Setting::of("huber_delta", options.huber_delta.value_or(-1)));
  return settings;
}

template <class T>
SavedModel CpMethod<T>::save_model() {
  SavedModel saved = unweighted_model();
  for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
    Matrix<T> factor = take_factor(mode);
    engine_.set_factor(mode, factor.view(), Moment::mean);
    saved.factors.push_back(converted<double>(std::move(factor)));
  }
  return saved;
}

template <class T>
void CpMethod<T>::restore_model(SavedModel saved) {
  saved.require_sizes(shape_, std::vector(shape_.size(), rank_), rank_);
  for (double& weight : saved.weights) weight *= values_.scale;
  scale_columns(saved.factors[free_[0]].data(), shape_[free_[0]], rank_, saved.weights);
  for (std::size_t mode = 0; mode < shape_.size(); ++mode)
    set_factor(mode, (fit_.is_frozen(mode) ? take_factor(mode)
                                           : converted<T>(std::move(saved.factors[mode])))
                         .view());
}

// An engine drops the rows of empty slices, so a frozen factor comes from the start.
template <class T>
Matrix<T> CpMethod<T>::take_factor(std::size_t mode) {
  if (fit_.is_frozen(mode)) return starting_factor<T>(mode, shape_[mode], fit_);
  const std::vector<T> absent = absent_row(mode);
  return engine_.take_factor(mode, Moment::mean, absent.empty() ? nullptr : absent.data());
}

template <class T>
RawModel<T> CpMethod<T>::take_model(Trace trace) {
  RawModel<T> model;
  for (std::size_t mode = 0; mode < shape_.size(); ++mode)
    model.factors.push_back(take_factor(mode));
  model.scale = values_.scale;
  set_fit(model, trace.history.back());
  model.trace = std::move(trace);
  return model;
}

template <class T>
void CpMethod<T>::set_fit(RawModel<T>& model, double fit) const {
  const double cells = fit_.cells != nullptr ? fit_.count(*fit_.cells) : cells_in(shape_);
  model.fit = fit;
  const double norm = std::sqrt(values_.squared_norm) / values_.scale;
  model.noise = std::max(1 - fit, 1e-12) * norm / std::sqrt(cells);
  model.data_norm = norm * std::sqrt(cells_in(shape_) / cells);
}

template class CpMethod<float>;
template class CpMethod<double>;

}  // namespace modeweave::detail
