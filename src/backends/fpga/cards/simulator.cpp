#include <Vmttkrp.h>

#include "backends/fpga/cards/simulated_card.hpp"

namespace modeweave::detail::fpga {

// The model is built with the core's default parameters, which are Geometry's.
std::unique_ptr<Card> open_simulator() {
  return std::make_unique<SimulatedCard<Vmttkrp>>(Geometry{});
}

}  // namespace modeweave::detail::fpga
