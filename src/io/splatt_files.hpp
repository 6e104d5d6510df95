// SPLATT's binary tensors, and its text results.
#pragma once

#include "io/files.hpp"
#include "modeweave/cp_model.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Always float64: SPLATT stores doubles as floats whenever that is exact.
Bitif read_splatt_bin(const SharedBytes& file, const BuildOptions& options);
void write_splatt_bin(const Bitif& tensor, const ByteSink& sink);

template <class T>
void write_splatt_model(const CpView<T>& model, const Path& directory);

}  // namespace modeweave::detail
