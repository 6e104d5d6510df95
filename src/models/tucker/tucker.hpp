#pragma once

#include "engine/engine.hpp"
#include "engine/support.hpp"
#include "engine/team.hpp"
#include "modeweave/tucker.hpp"
#include "solve/driver.hpp"

namespace modeweave::detail {

// A fit whose arguments have been checked.
struct TuckerFit {
  TuckerFit(Shape sizes, const Bitif* shard, const std::vector<std::size_t>& asked,
            const TuckerOptions& chosen, Team& processes, int thread_count);

  [[nodiscard]] bool is_whole(std::size_t mode) const {
    return std::ranges::count(free_modes, mode) == 0;
  }
  [[nodiscard]] Control control() const;

  Shape shape;
  const Bitif* cells;  // This process's. Null if the engine holds a dense array.
  std::vector<std::size_t> ranks;
  ModeOrder free_modes;  // In the order of their updates.
  TuckerOptions options;
  Team& team;
  int threads;
  std::uint64_t tensor_fingerprint = 0;  // Needed only for a checkpoint.
};

inline Work work_of(const TuckerOptions& options) {
  return options.missing == Missing::unknown || options.nonnegative ? Work::tucker_by_blocks
                                                                    : Work::tucker;
}

// It is given the fit's cells, or others in the same places.
using TuckerEngines = std::function<std::unique_ptr<Engine<double>>(const Bitif&)>;

TuckerModel fit_tucker(const TuckerEngines& engines, const TuckerFit& fit);

// Higher-order orthogonal iteration, which knows no bound and no unknown cells.
TuckerModel fit_by_hooi(Engine<double>& engine, const TuckerFit& fit);
TuckerModel fit_by_blocks(const TuckerEngines& engines, const TuckerFit& fit);

void evaluate(const TuckerView& model, const Batch& cells, double* values);
std::vector<double> evaluate(const TuckerView& model, const Coordinates& coords, int threads);
std::vector<double> dense_values(const TuckerView& model);
// |X - M| in each slice, over its stored cells if the others are unknown.
std::vector<double> slice_errors(const TuckerView& model, Missing missing, const Bitif& tensor,
                                 std::size_t mode, int threads);

}  // namespace modeweave::detail
