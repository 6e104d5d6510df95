#include "cp/checkpoint.hpp"

#include <cmath>

#include "core/random.hpp"
#include "io/checkpoint_file.hpp"
#include "sparse/fingerprint.hpp"

namespace modeweave::detail {
namespace {

// Saving takes at most a tenth of the time.
constexpr int kWorkPerSave = 9;

struct Setting {
  const char* name;
  std::vector<double> values;
};

std::vector<Setting> settings_of(const Problem& problem, const Fit& fit, std::uint32_t version) {
  const CpOptions& options = fit.options;
  const auto numbers = [](auto... values) { return std::vector{static_cast<double>(values)...}; };
  const auto halves = [&](std::uint64_t word) { return numbers(word >> 32, word & 0xFFFFFFFF); };
  const ModeOrder modes = fit.free_modes(problem.shape);
  const bool validates = options.missing == Missing::unknown && options.tol > 0;
  std::vector<Setting> settings = {
      {"shape", {problem.shape.begin(), problem.shape.end()}},
      {"tensor", numbers(std::sqrt(problem.values.squared_norm) / problem.values.scale)},
      {"rank", numbers(fit.rank)},
      {"kind of model", numbers(options.loss, options.nonnegative, options.missing)},
      {"dtype", numbers(problem.float_bytes)},
      {"seed", halves(options.seed)},
      {"penalty", numbers(options.reg.value_or(-1), options.l1)},
      {"set or order of modes to update", {modes.begin(), modes.end()}},
      {"validation share", numbers(validates ? options.validation : 0)}};
  if (version == 1) return settings;
  std::uint64_t frozen = 0;
  for (std::size_t mode = 0; mode < options.init.size(); ++mode) {
    if (fit.is_frozen(mode)) frozen = mix(frozen + fingerprint(options.init[mode]));
  }
  settings.push_back({"tensor", halves(fit.tensor_fingerprint)});
  settings.push_back({"frozen factor", halves(frozen)});
  return settings;
}

}  // namespace

void Checkpoints::keep_all(SavedState& state, std::uint32_t version) {
  // The tensor's norm is rounded differently by different numbers of processes.
  const auto close = [](double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); };
  for (const Setting& setting : settings_of(problem_, fit_, version)) {
    std::vector<double> saved = setting.values;
    state.keep_resized(saved);
    if (!std::ranges::equal(saved, setting.values, close))
      refuse("it was saved by a fit with another ", setting.name);
  }
  keep_state_(state);
}

void Checkpoints::resume() {
  const Path& path = fit_.options.checkpoint;
  if (!fit_.options.resume) return;
  try {
    StoredCheckpoint file;
    if (fit_.team.leads() && std::filesystem::exists(path)) file = read_checkpoint(path);
    const auto all = std::make_shared<Buffer<std::byte>>(
        fit_.team.gather<std::byte>({file.state.data.get(), file.state.size}));
    if (all->empty()) return;
    SavedState state({{all, all->data()}, all->size()});
    keep_all(state, fit_.team.gather_one(file.version)[0]);
  } catch (const std::invalid_argument& error) {
    refuse("cannot resume from ", path.string(), ": ", error.what());
  }
}

void Checkpoints::save_if_due(bool is_last) {
  if (fit_.options.checkpoint.empty()) return;
  const Clock::time_point started = Clock::now();
  if (fit_.team.sum(fit_.team.leads() && started >= due_ ? 1 : 0) == 0 && !is_last) return;
  SavedState state;
  keep_all(state, kCheckpointVersion);
  if (fit_.team.leads()) write_checkpoint(fit_.options.checkpoint, state.bytes());
  const Clock::time_point ended = Clock::now();
  due_ = ended + kWorkPerSave * (ended - started);
}

}  // namespace modeweave::detail
