#pragma once

#include "models/parafac2/slices.hpp"

namespace modeweave::detail {

// Refuses one whose parts do not match each other or, if `slices` is not null, its columns.
void check_parafac2(const Parafac2& model, const ScaledSlices* slices = nullptr);

// The square root of the profiles' mean cross product.
Factor common_part(const Parafac2& model);

// Each slice's, over its known cells, as a fraction of all the slices' sum of squares.
std::vector<double> squared_errors(const Parafac2& model, ScaledSlices& slices);

}  // namespace modeweave::detail
