#pragma once

namespace modeweave {

/// `validation`: the error on held-out entries stopped falling.
enum class StopReason { converged, max_iters, validation };

enum class Loss { gaussian, poisson, huber, bernoulli, gamma };

/// What a cell that is not stored stands for.
enum class Missing { zero, unknown };

}  // namespace modeweave
