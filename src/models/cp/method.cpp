#include "models/cp/method.hpp"

#include <cmath>

#include "core/converted.hpp"
#include "core/random.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/start.hpp"
#include "sparse/fingerprint.hpp"

namespace modeweave::detail {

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
      Setting::of("dtype", was_float64 ? sizeof(double) : sizeof(T)),
      Setting::of_word("seed", options.seed),
      Setting::of("penalty", options.reg.value_or(-1), options.l1),
      {"set or order of modes to update", {free_.begin(), free_.end()}},
      Setting::of("validation share", validates ? options.validation : 0)};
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
  for (const std::size_t mode : free_)
    set_factor(mode, converted<T>(std::move(saved.factors[mode])).view());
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
  model.noise = std::max(1 - fit, 1e-12) * (std::sqrt(values_.squared_norm) / values_.scale) /
                std::sqrt(cells);
}

template class CpMethod<float>;
template class CpMethod<double>;

}  // namespace modeweave::detail
