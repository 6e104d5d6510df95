#pragma once

#include <memory>

#include "kernels/host_workspace.hpp"
#include "kernels/team.hpp"

namespace modeweave::detail {

// Of the whole tensor, from each share's own.
ValueScale joint_scale(ValueScale own, Team& team);

// Adds the exchange of rows to the workspace of this process's share, which has the joint scale.
// `sent` counts the bytes of the rows that this process sends or gets as a borrower.
template <class T>
std::unique_ptr<SparseWorkspace<T>> make_shared_workspace(const Bitif& share, std::size_t rank,
                                                          std::unique_ptr<LocalWorkspace<T>> local,
                                                          Team& team, std::uint64_t& sent,
                                                          int threads);

}  // namespace modeweave::detail
