#pragma once

#include "engine/engine.hpp"

namespace modeweave::detail {

// The engine's own, or else ones on the host that multiply through its TtmChain.
std::unique_ptr<Subspaces> subspaces_of(Engine<double>& engine,
                                        const std::vector<std::size_t>& ranks, DType precision);

}  // namespace modeweave::detail
