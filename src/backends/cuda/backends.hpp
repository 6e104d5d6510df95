// The CUDA back end's entry points. Their arguments have been checked. Each throws DeviceError if
// there is no GPU. `threads` is for the host's share of the work.
#pragma once

#include <span>

#include "engine/engine.hpp"
#include "engine/tubal_backend.hpp"
#include "modeweave/tubal.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// The GPU's name and memory.
std::string describe_cuda_device();

// If work of about `bytes` would not fit the card, its tensors and slices stay on the host, and go
// through the card in chunks.
std::unique_ptr<TubalBackend> make_cuda_tubal_backend(tubal::Scheme scheme, int threads,
                                                      double bytes);

template <class T>
Matrix<T> cuda_mttkrp(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                      std::size_t mode, int threads);

template <class T>
Bitif cuda_ttv(const Bitif& tensor, std::span<const std::span<const T>> vectors,
               std::span<const std::size_t> modes, int threads);

template <class T>
std::unique_ptr<Engine<T>> make_cuda_engine(const Bitif& tensor, std::size_t rank, int threads);

}  // namespace modeweave::detail
