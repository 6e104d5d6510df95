#pragma once

#include "kernels/cp_workspace.hpp"
#include "modeweave/cp.hpp"

namespace modeweave::detail {

// Refuses bad options before a workspace is made for them.
void check_cp_arguments(const Shape& shape, std::size_t rank, const CpOptions& options);

// The one ALS loop, for any back end.
template <class T, class Result = T>
CpModel<Result> run_als(CpWorkspace<T>& workspace, std::size_t rank, const CpOptions& options,
                        int threads);

}  // namespace modeweave::detail
