// A sparse tensor within the spans of a wide model's factors. That core is small and dense, so
// pruning and the slow end of a descent cost little there.
#pragma once

#include "dense/compression.hpp"
#include "models/cp/solvers/solver.hpp"

namespace modeweave::detail {

// Whether the core is cheap, and the shorter modes dense, which is what makes a descent slow.
bool wide_core_pays(const Shape& shape, double nonzeros, std::size_t wide_rank);

struct WideCore {
  Compression tensor;
  CpParameters model;  // The wide one, on the core.
};

// `products` serves ttm_chain.
template <class T>
WideCore wide_core(RawModel<T> wide, Engine<T>& products);

}  // namespace modeweave::detail
