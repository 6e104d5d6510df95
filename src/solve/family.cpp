#include "solve/family.hpp"

#include "core/threads.hpp"
#include "solve/heuristics.hpp"

namespace modeweave::detail {

int require_cpu(const std::string& family, const Resources& resources) {
  if (resources.device != Device::cpu) {
    const std::array names{"cpu", "cuda", "fpga-sim", "fpga"};
    throw DeviceError(concat(family, " does not run on device '",
                             names.at(static_cast<std::size_t>(resources.device)), "'; use 'cpu'"));
  }
  return resolve_threads(resources.threads);
}

void check_options(const FitOptions& options) {
  check_stopping(options.max_iters, options.tol);
  if (options.starts == std::size_t{0}) refuse("starts must be at least 1");
}

Search racing_search(const FitOptions& options, double work, std::size_t least, std::size_t most,
                     std::size_t race_length) {
  // The multiplications that one iteration of each start may take in all.
  constexpr double kBudget = 5e7;
  Search search{{0}, Plateau::with_momentum(options.tol), options.starts.value_or(1)};
  if (options.starts || options.tol == 0 || !is_on("starts")) return search;
  search.starts = static_cast<std::size_t>(
      std::clamp(kBudget / work, static_cast<double>(least), static_cast<double>(most)));
  search.race_length = race_length;
  return search;
}

Iterate least_squares_iterate(double fraction) {
  // A difference of squares has no more digits than this.
  constexpr double kRounding = 1e-15;
  const double error = std::sqrt(std::max(fraction, kRounding));
  return {.fit = 1 - error,
          .objective = fraction,
          .resolution = 4 * kRounding / error,
          .is_exact = error < 1e-6};
}

FitRecord record_of(Trace trace, const std::string& method, const FitOptions& options) {
  FitRecord record{trace.history.back(), std::move(trace.history), trace.stop_reason,
                   std::move(trace.settings)};
  record.settings["method"] = method;
  record.settings.erase("float32_iterations");
  if (record.stop_reason == StopReason::max_iters && options.tol > 0)
    record.warnings.push_back(concat("the fit had not converged after ", options.max_iters,
                                     " iterations; raise max_iters, or lower the rank"));
  return record;
}

void serialize_list(const Archive& archive, const std::string& name,
                    std::vector<Matrix<double>>& matrices) {
  std::size_t count = matrices.size();
  archive(name, count);
  if (archive.loads()) matrices.assign(count, {});
  archive.each(name, matrices);
}

ExtrapolatingSolver::ExtrapolatingSolver(const FitOptions& options)
    : extrapolates_(options.tol > 0 && is_on("extrapolation")) {}

void ExtrapolatingSolver::update(std::size_t /*mode*/) {
  Parameters trial = current_;
  const bool leaps = extrapolates_ && streak_ > 1;
  const double step = 1 - 1 / static_cast<double>(std::max<std::size_t>(streak_, 1));
  for (std::size_t n = 0; leaps && n < trial.moving.size(); ++n) {
    double* const now = trial.moving[n].data();
    const double* const before = previous_[n].data();
    const std::size_t size = previous_[n].rows() * previous_[n].cols();
    for (std::size_t i = 0; i < size; ++i) now[i] += step * (now[i] - before[i]);
  }
  Iterate found = sweep(trial);
  if (leaps && !(found.objective <= last_.objective)) {
    found = sweep(trial = current_);
    streak_ = 0;
  }
  previous_ = std::exchange(current_, std::move(trial)).moving;
  last_ = found;
  ++streak_;
}

void ExtrapolatingSolver::serialize(const Archive& archive) {
  serialize_list(archive, "moving", current_.moving);
  serialize_list(archive, "resting", current_.resting);
  serialize_list(archive, "previous", previous_);
  archive("streak", streak_);
  archive("objective", last_.objective);
}

}  // namespace modeweave::detail
