#pragma once

#include "engine/tubal_backend.hpp"

namespace modeweave::detail {

// Refuses slices that are singular, measured against the largest of them all.
Slices invert_slices(TubalBackend& backend, const Slices& a, const Basis& basis);

// The least-squares solutions of the smallest norm.
Slices solve_slices(TubalBackend& backend, const Slices& a, const Slices& b, const Basis& basis);

}  // namespace modeweave::detail
