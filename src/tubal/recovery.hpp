// Completion and robust PCA, by one ADMM loop.
#pragma once

#include "kernels/tubal_backend.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail {

enum class Problem { completion, robust_pca };

tubal::Recovery recover(TubalBackend& backend, Problem problem, const View& a, const Basis& basis,
                        const tubal::RecoveryOptions& options);

}  // namespace modeweave::detail
