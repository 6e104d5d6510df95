// The CPU's side of the algorithms. A tensor must outlive its workspace.
#pragma once

#include <memory>
#include <optional>

#include "kernels/host_workspace.hpp"
#include "kernels/slice_backend.hpp"

namespace modeweave::detail {

ValueScale measure_values(const Bitif& tensor, int threads);

// `scale` is for a tensor that is part of a larger one.
template <class T>
std::unique_ptr<LocalWorkspace<T>> make_cpu_workspace(const Bitif& tensor, std::size_t rank,
                                                      int threads,
                                                      std::optional<ValueScale> scale = {});

// It sums values only, not ratios.
template <class T>
std::unique_ptr<HostWorkspace<T>> make_cpu_workspace(const DenseView<T>& tensor, std::size_t rank,
                                                     int threads);

std::unique_ptr<SliceBackend> make_cpu_slices(int threads);

}  // namespace modeweave::detail
