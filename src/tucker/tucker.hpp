#pragma once

#include "kernels/slice_backend.hpp"
#include "modeweave/tucker.hpp"

namespace modeweave::detail {

TuckerModel fit_tucker(const SliceBackend& backend, const Bitif& tensor,
                       const std::vector<std::size_t>& ranks, const TuckerOptions& options,
                       int threads);

std::vector<double> evaluate(const TuckerView& model, const Coordinates& coords, int threads);

}  // namespace modeweave::detail
