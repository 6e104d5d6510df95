#include "arrays.hpp"
#include "io/tns_file.hpp"

namespace modeweave::python {

using detail::Bitif;
using detail::Path;

namespace {

void write_with_labels(const SparseTensor& x, const Path& path, const std::string& labels) {
  Bitif labelled = Bitif::of(x);
  labelled.labels = labels;
  write(Bitif::wrap(std::move(labelled)), path);
}

void stream_tns(const SparseTensor& x, const nb::callable& sink) {
  detail::write_tns(Bitif::of(x),
                    [&](std::string_view text) { sink(nb::bytes(text.data(), text.size())); });
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def(
      "read",
      [](const Path& path, const BuildOptions& options) { return read(path, {{}, options}); },
      ReleaseGil());
  module.def("stored_labels", [](const SparseTensor& x) {
    return nb::bytes(Bitif::of(x).labels.data(), Bitif::of(x).labels.size());
  });
  module.def("write", write_with_labels, ReleaseGil());
  module.def("stream_tns", stream_tns);
  nb::class_<detail::TnsParser>(module, "TnsParser")
      .def(nb::init<std::optional<int>, BuildOptions>(), nb::arg("index_base").none(),
           nb::arg("options"))
      .def("feed",
           [](detail::TnsParser& parser, const nb::bytes& bytes) {
             const std::string_view text(bytes.c_str(), bytes.size());
             without_gil([&] { parser.feed(text); });
           })
      .def(
          "to_tensor", [](detail::TnsParser& parser) { return Bitif::wrap(parser.to_tensor()); },
          ReleaseGil());
}

}  // namespace modeweave::python
