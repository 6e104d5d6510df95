#pragma once

#include <cctype>

#include "core/errors.hpp"
#include "io/files.hpp"

namespace modeweave::detail {

enum class Format { tns, splatt_bin, bitif };

inline std::string lower_extension(const Path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

inline Format format_of(const Path& path) {
  const std::string extension = lower_extension(path);
  if (extension == ".tns" || extension == ".sptensor" || extension == ".mtx") return Format::tns;
  if (extension == ".bin") return Format::splatt_bin;
  if (extension == ".bitif") return Format::bitif;
  refuse(path.string(), ": a tensor file's name must end in .tns, .mtx, .bin or .bitif");
}

// Runs `body`, and names the file in any refusal.
template <class Body>
auto naming(const Path& path, const Body& body) {
  try {
    return body();
  } catch (const std::invalid_argument& error) {
    refuse(path.string(), ": ", error.what());
  }
}

}  // namespace modeweave::detail
