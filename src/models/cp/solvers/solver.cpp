#include "models/cp/solvers/solver.hpp"

#include "models/cp/arguments.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/start.hpp"
#include "solve/heuristics.hpp"

namespace modeweave::detail {

Columns CpSolver::components() {
  const CpParameters model = parameters();
  Columns all(gram_without(grams_of(model.factors, fit_.threads), shape_.size()));
  for (std::size_t r = 0; r < rank_; ++r) all.norms[r] *= model.weights[r];
  return all;
}

// With tol=0, a solver is the textbook's. With one free mode, there is nothing to alternate.
template <class T>
EngineSolver<T>::EngineSolver(Engine<T>& engine, const Fit& fit, Momentum momentum)
    : CpSolver(fit, engine.shape(), engine.value_scale()),
      engine_(engine),
      momentum_(momentum),
      extrapolates_(fit.options.tol > 0 && free_.size() > 1 && is_on("extrapolation")) {}

template <class T>
CpParameters EngineSolver<T>::parameters() {
  CpParameters model{std::vector(rank_, 1 / values_.scale), {}};
  for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
    Matrix<T> factor = take_factor(mode);
    if (!is_spent_) engine_.set_factor(mode, factor.view(), Moment::mean);
    model.factors.push_back(converted<double>(std::move(factor)));
  }
  return model;
}

template <class T>
void EngineSolver<T>::set_parameters(CpParameters model) {
  for (double& weight : model.weights) weight *= values_.scale;
  if (std::ranges::count(model.weights, 1.0) != std::ssize(model.weights))
    scale_columns(model.factors[free_[0]].data(), shape_[free_[0]], rank_, model.weights);
  for (std::size_t mode = 0; mode < shape_.size(); ++mode)
    set_factor(mode, (fit_.is_frozen(mode) ? take_factor(mode)
                                           : converted<T>(std::move(model.factors[mode])))
                         .view());
  restart_momentum();
}

template <class T>
void EngineSolver<T>::sweep() {
  const bool extrapolates = std::exchange(extrapolates_, false);
  for (const std::size_t mode : free_) update(mode);
  engine_.synchronize();
  extrapolates_ = extrapolates;
}

template <class T>
void EngineSolver<T>::serialize(const Archive& archive) {
  is_spent_ = archive.spends() && !archive.loads();
  CpParameters model =
      archive.loads() ? CpParameters{std::vector<double>(rank_), {}} : parameters();
  model.factors.resize(shape_.size());
  archive("weights", model.weights);
  for (std::size_t mode = 0; mode < shape_.size(); ++mode)
    archive.hand_over(concat("factor ", mode), model.factors[mode], shape_[mode], rank_);
  if (archive.loads()) set_parameters(std::move(model));
  serialize_estimates(archive);
  const Archive cache = archive.cache();
  momentum_.serialize(cache);
  cache("updates", updates_);
  for (const std::size_t mode : updates_ != 0 ? free_ : ModeOrder())
    cache.factor("previous", engine_, mode, rank_, Moment::previous);
}

template <class T>
Iterate EngineSolver<T>::iterate_at(double fit) {
  const double epsilon = std::numeric_limits<T>::epsilon();
  const bool is_exact = 1 - fit < std::sqrt(epsilon) / 10;
  // A poor fit is a sum of small terms, whose rounding is as small.
  return {.fit = fit,
          .resolution = 8 * epsilon * std::clamp(4 * std::abs(fit), 0.01, 1.0),
          .is_exact = is_exact,
          .needs_float64 = fit > kFloat32Fit};
}

template <class T>
Extrapolation::Path EngineSolver<T>::bounded_path(std::size_t mode) const {
  using Path = Extrapolation::Path;
  return is_nonnegative(fit_.options, mode) ? Path::clipped_at_zero : Path::straight;
}

template <class T>
void EngineSolver<T>::extrapolate(std::size_t mode, Extrapolation::Path path,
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
std::optional<std::size_t> EngineSolver<T>::lagging_mode(std::size_t mode) {
  if (!extrapolates_ || updates_++ == 0) return std::nullopt;
  return mode == free_[0] ? free_.back() : *(std::ranges::find(free_, mode) - 1);
}

// An engine drops the rows of empty slices, so a frozen factor comes from the start.
template <class T>
Matrix<T> EngineSolver<T>::take_factor(std::size_t mode) {
  if (fit_.is_frozen(mode)) return starting_factor<T>(mode, shape_[mode], fit_);
  const std::vector<T> absent = absent_row(mode);
  return engine_.take_factor(mode, Moment::mean, absent.empty() ? nullptr : absent.data());
}

template <class T>
RawModel<T> EngineSolver<T>::take_model() {
  RawModel<T> model;
  for (std::size_t mode = 0; mode < shape_.size(); ++mode)
    model.factors.push_back(take_factor(mode));
  model.scale = values_.scale;
  return model;
}

template <class T>
void EngineSolver<T>::set_fit(RawModel<T>& model, double fit) const {
  const double cells = fit_.cells != nullptr ? fit_.count(*fit_.cells) : cells_in(shape_);
  model.fit = fit;
  const double norm = std::sqrt(values_.squared_norm) / values_.scale;
  model.noise = std::max(1 - fit, 1e-12) * norm / std::sqrt(cells);
  model.data_norm = norm * std::sqrt(cells_in(shape_) / cells);
}

template <class T>
void StoredCellSolver<T>::back_up() {
  this->engine_.back_up();
  this->serialize_estimates(Archive::saving(this->backup_, false));
}

template <class T>
void StoredCellSolver<T>::restore_backup() {
  swap_with_backup();
  back_up();
  this->restart_momentum();
}

template <class T>
void StoredCellSolver<T>::serialize_backup(const Archive& archive) {
  // A new engine has no factors to swap.
  if (!archive.loads()) swap_with_backup();
  this->serialize(archive.in("backup"));
  archive.loads() ? back_up() : swap_with_backup();
}

template <class T>
void StoredCellSolver<T>::swap_with_backup() {
  this->engine_.swap_with_backup();
  State estimates;
  this->serialize_estimates(Archive::saving(estimates, false));
  this->serialize_estimates(Archive::loading(std::exchange(this->backup_, estimates)));
}

template class EngineSolver<float>;
template class EngineSolver<double>;
template class StoredCellSolver<float>;
template class StoredCellSolver<double>;

}  // namespace modeweave::detail
