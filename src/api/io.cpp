#include "modeweave/io.hpp"

#include "api/checks.hpp"
#include "core/threads.hpp"
#include "io/atomic_file.hpp"
#include "io/bitif_file.hpp"
#include "io/formats.hpp"
#include "io/splatt_files.hpp"
#include "io/tns_file.hpp"
#include "sparse/build.hpp"

namespace modeweave {

using namespace detail;

namespace {

Bitif with_layout(Bitif stored, const BuildOptions& options) {
  if (options.traversal == Traversal::automatic && options.mode_order.empty()) return stored;
  BitifSource source(stored);
  Bitif tensor = build(source, options);
  tensor.labels = std::move(stored.labels);
  return tensor;
}

Bitif read_as(Format format, const Path& path, const ReadOptions& options) {
  const auto open = options.mmap ? map_file : load_file;
  if (format == Format::splatt_bin) return read_splatt_bin(open(path), options.build);
  if (format == Format::bitif) {
    return with_layout(read_bitif(open(path), resolve_threads(options.build.threads)),
                       options.build);
  }
  TnsParser parser(options.index_base, options.build, path);
  read_file_part(path, 0, UINT64_MAX, std::size_t{8} << 20, [&](std::string_view bytes) {
    parser.feed(bytes);
    return true;
  });
  Bitif tensor = parser.to_tensor();
  parser.report(options.note);
  return tensor;
}

}  // namespace

SparseTensor read(const std::filesystem::path& path, const ReadOptions& options) {
  const Format format = format_of(path);
  return Bitif::wrap(naming(path, [&] { return read_as(format, path, options); }));
}

void write(const SparseTensor& x, const std::filesystem::path& path) {
  const Format format = format_of(path);
  if (lower_extension(path) == ".mtx") refuse(path.string(), ": MatrixMarket files are only read");
  const auto writer = format == Format::tns     ? write_tns
                      : format == Format::bitif ? write_bitif
                                                : write_splatt_bin;
  AtomicFile file(path);
  writer(Bitif::of(x), [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

template <class T>
void export_splatt(const CpView<T>& model, const std::filesystem::path& directory) {
  check_model(model);
  write_splatt_model(model, directory);
}

template void export_splatt(const CpView<float>&, const std::filesystem::path&);
template void export_splatt(const CpView<double>&, const std::filesystem::path&);

}  // namespace modeweave
