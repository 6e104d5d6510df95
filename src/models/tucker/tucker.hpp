#pragma once

#include "engine/engine.hpp"
#include "engine/team.hpp"
#include "modeweave/tucker.hpp"

namespace modeweave::detail {

void check_tucker_arguments(const Shape& shape, const std::vector<std::size_t>& ranks,
                            const TuckerOptions& options);

// The fingerprint is needed only for a checkpoint.
TuckerModel fit_tucker(Engine<double>& engine, const std::vector<std::size_t>& ranks,
                       const TuckerOptions& options, Team& team, std::uint64_t tensor_fingerprint);

std::vector<double> evaluate(const TuckerView& model, const Coordinates& coords, int threads);

}  // namespace modeweave::detail
