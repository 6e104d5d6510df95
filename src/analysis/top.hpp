#pragma once

#include <functional>

#include "modeweave/scoring.hpp"

namespace modeweave::detail {

// Multiplies `terms` by the row of an index, or of a stand-in for one.
using RowProduct = std::function<void(std::size_t mode, std::int64_t index, double* terms)>;

// As Scorer::top. It reads no more of the other modes than `apply_row` does.
TopIndices top_of(const CpView<double>& model, const RowProduct& apply_row,
                  const Exclusions& excluded, std::size_t mode, CellIndices queries,
                  std::size_t count, int threads);

}  // namespace modeweave::detail
