// The CPU's engines, but for SparseEngine, whose own steps other back ends use.
#pragma once

#include "engine/dense_backend.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

template <class T>
std::unique_ptr<DenseBackend<T>> make_cpu_dense_backend(const DenseView<T>& x, int threads);

// It serves the rules that need only the MTTKRP. For the others, a dense tensor's cells are stored.
template <class T>
std::unique_ptr<Engine<T>> make_dense_engine(const DenseView<T>& tensor, ValueScale values,
                                             std::size_t rank, int threads);

// It stands in for the array that was compressed, whose values these are. Its factors are those of
// that array, or else of the core.
std::unique_ptr<Engine<double>> make_core_engine(const Compression& tensor, ValueScale values,
                                                 bool has_whole_factors, std::size_t rank,
                                                 int threads);

// It serves only ttm_chain, of the cells times `scale`.
template <class T>
std::unique_ptr<Engine<double>> make_dense_tucker_engine(const DenseView<T>& tensor, double scale,
                                                         ValueScale values, int threads);

// Its tensor is the model, padded with zeros, plus the cells. It serves the same rules.
std::unique_ptr<Engine<double>> make_sum_engine(const CpView<double>& model, const Bitif& tensor,
                                                ValueScale values, int threads);

std::unique_ptr<TtmChain> make_cpu_ttm_chain(const Bitif& tensor, double scale,
                                             const std::vector<std::size_t>& ranks, DType precision,
                                             int threads);

}  // namespace modeweave::detail
