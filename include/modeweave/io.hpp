#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "modeweave/cp_model.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

struct ReadOptions {
  /// The first index of a .tns file: 0 or 1. Unset: what its header states, or else 1 unless a
  /// zero appears.
  std::optional<int> index_base = {};
  /// A .bitif file is mapped as it is, unless this asks for another traversal.
  BuildOptions build = {};
  /// False reads a binary file into memory. A mapped one must not be changed while it is in use.
  bool mmap = true;
  /// Is told of a guess that the file left open.
  std::function<void(const std::string&)> note = {};
};

/// Reads a .tns, MatrixMarket .mtx, SPLATT .bin or .bitif file, by its extension. Errors name file,
/// line and cause.
SparseTensor read(const std::filesystem::path& path, const ReadOptions& options = {});

/// Writes a .tns, SPLATT .bin or .bitif file, by its extension. A failure leaves `path` as it was.
void write(const SparseTensor& x, const std::filesystem::path& path);

/// Writes SPLATT's mode1.mat, mode2.mat, ... and lambda.mat, making `directory` if need be.
template <class T>
void export_splatt(const CpView<T>& model, const std::filesystem::path& directory);

}  // namespace modeweave
