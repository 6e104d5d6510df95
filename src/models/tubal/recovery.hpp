// Completion and robust PCA, by one ADMM loop.
#pragma once

#include "engine/tubal_backend.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail {

enum class RecoveryTask { completion, robust_pca };

tubal::Recovery recover(TubalBackend& backend, RecoveryTask task, const View& a, const Basis& basis,
                        const tubal::RecoveryOptions& options);

}  // namespace modeweave::detail
