#include "arrays.hpp"
#include "core/threads.hpp"
#include "io/atomic_file.hpp"
#include "io/bitif_file.hpp"
#include "io/external_build.hpp"
#include "io/tns_file.hpp"

namespace modeweave::python {

using detail::Bitif;
using detail::Path;

namespace {

Bitif with_labels(const SparseTensor& x, const std::string& labels) {
  Bitif labelled = Bitif::of(x);
  labelled.labels = labels;
  return labelled;
}

void write_with_labels(const SparseTensor& x, const Path& path, const std::string& labels) {
  write(Bitif::wrap(with_labels(x, labels)), path);
}

nb::bytes to_bytes(const SparseTensor& x, const std::string& labels) {
  std::string file;
  without_gil(
      [&] { write_bitif(with_labels(x, labels), [&](std::string_view part) { file += part; }); });
  return nb::bytes(file.data(), file.size());
}

SparseTensor from_bytes(const nb::bytes& file) {
  const std::size_t size = file.size();
  const auto copy =
      detail::SharedBytes::make(size, [&](auto* out) { std::memcpy(out, file.data(), size); });
  return Bitif::wrap(without_gil([&] { return read_bitif(copy, detail::resolve_threads(0)); }));
}

nb::tuple convert_on_disk(detail::TnsParser& parser, const Path& path, std::uint64_t budget,
                          const BuildOptions& options) {
  Shape shape;
  const std::uint64_t nnz = without_gil([&] {
    return parser.with_entries(parser.end(), [&](detail::EntrySource& source) {
      shape = source.shape;
      return build_on_disk(source, options, budget, path);
    });
  });
  return nb::make_tuple(shape, nnz);
}

void make_parser(detail::TnsParser* parser, std::optional<int> index_base,
                 const BuildOptions& options, const Path& name,
                 const std::optional<Path>& spill_beside) {
  new (parser) detail::TnsParser(
      index_base, options, name,
      spill_beside ? std::make_unique<detail::ScratchFile>(*spill_beside) : nullptr);
}

void stream_tns(const SparseTensor& x, const nb::callable& sink) {
  detail::write_tns(Bitif::of(x),
                    [&](std::string_view text) { sink(nb::bytes(text.data(), text.size())); });
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<detail::AtomicFile>(module, "AtomicFile")
      .def(nb::init<Path>(), ReleaseGil())
      .def_prop_ro("descriptor", &detail::AtomicFile::descriptor)
      .def("commit", &detail::AtomicFile::commit, ReleaseGil())
      .def("close", &detail::AtomicFile::close);
  module.def("read", [](const Path& path, const BuildOptions& options, bool mmap) {
    return without_gil([&] { return read(path, {{}, options, mmap}); });
  });
  module.def("stored_labels", [](const SparseTensor& x) {
    return nb::bytes(Bitif::of(x).labels.data(), Bitif::of(x).labels.size());
  });
  module.def("write", write_with_labels, ReleaseGil());
  module.def("to_bytes", to_bytes);
  module.def("from_bytes", from_bytes);
  module.def("stream_tns", stream_tns);
  nb::class_<detail::TnsParser>(module, "TnsParser")
      .def("__init__", make_parser, nb::arg("index_base").none(), nb::arg("options"),
           nb::arg("name"), nb::arg("spill_beside").none())
      .def("write_bitif", convert_on_disk)
      .def("feed",
           [](detail::TnsParser& parser, const nb::bytes& bytes) {
             const std::string_view text(bytes.c_str(), bytes.size());
             without_gil([&] { parser.feed(text); });
           })
      .def("report", [](const detail::TnsParser& parser,
                        const nb::callable& note) { parser.report(telling(note)); })
      .def("to_tensor", [](detail::TnsParser& parser) {
        return Bitif::wrap(without_gil([&] { return parser.to_tensor(); }));
      });
}

}  // namespace modeweave::python
