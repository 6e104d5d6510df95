// Which back ends do which work. The refusals, the manual's table and the conformance test all come
// from this one table. The CPU does everything.
#pragma once

#include <array>

#include "modeweave/resources.hpp"

namespace modeweave::detail {

enum class Work {
  least_squares,
  bounded_least_squares,
  counts,
  stored_cells,
  tucker,
  tucker_by_blocks,
  mttkrp,
  ttv,
  ttm,
  ttv_plan,
  scoring,
  analysis,
  tubal
};

constexpr bool needs_only_mttkrp(Work work) {
  return work == Work::least_squares || work == Work::bounded_least_squares;
}

struct Support {
  Work work;
  const char* name;
  bool mpi, cuda, fpga;

  [[nodiscard]] constexpr bool runs_on(Device device) const {
    return device == Device::cpu || (device == Device::cuda ? cuda : fpga);
  }
};

inline constexpr std::array kSupport = {
    Support{Work::least_squares, "least-squares CP", true, true, true},
    Support{Work::bounded_least_squares, "non-negative or penalised CP", true, true, true},
    Support{Work::counts, "Poisson CP", true, true, false},
    Support{Work::stored_cells, "CP with unknown cells or a robust loss", true, true, false},
    Support{Work::tucker, "Tucker", true, true, false},
    Support{Work::tucker_by_blocks, "Tucker with unknown cells or a bound", true, false, false},
    Support{Work::mttkrp, "MTTKRP", false, true, true},
    Support{Work::ttv, "TTV", false, true, false},
    Support{Work::ttm, "TTM", false, true, false},
    Support{Work::ttv_plan, "a planned TTV", false, false, false},
    Support{Work::scoring, "scoring cells or events", false, true, false},
    Support{Work::analysis, "predicting, scoring windows, projecting or choosing a rank", false,
            false, false},
    Support{Work::tubal, "the tubal algebra", false, true, false}};

}  // namespace modeweave::detail
