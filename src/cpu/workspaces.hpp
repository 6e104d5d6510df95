// The CPU's CP workspaces. The tensor must outlive its workspace.
#pragma once

#include <memory>

#include "kernels/cp_workspace.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

template <class T>
std::unique_ptr<CpWorkspace<T>> make_cpu_workspace(const Bitif& tensor, std::size_t rank,
                                                   int threads);

template <class T>
std::unique_ptr<CpWorkspace<T>> make_cpu_workspace(const DenseView<T>& tensor, std::size_t rank,
                                                   int threads);

}  // namespace modeweave::detail
