#include "arrays.hpp"
#include "core/threads.hpp"
#include "sparse/format_sizes.hpp"
#include "sparse/from_dense.hpp"

namespace modeweave::python {
namespace {

using InValues = std::variant<InVector<double>, InVector<float>>;

SparseTensor build(const InCoordinates& coords, const InValues& values, const Shape& shape,
                   const BuildOptions& options) {
  const Values spans = std::visit([](const auto& array) { return Values(view(array)); }, values);
  return without_gil([&] { return SparseTensor(view(coords), spans, shape, options); });
}

template <class T>
SparseTensor from_dense(const InVector<T>& cells, const Shape& shape, detail::LeftOut left_out,
                        int threads) {
  return detail::Bitif::wrap(without_gil([&] {
    return detail::from_dense<T>({cells.data(), shape}, left_out, detail::resolve_threads(threads));
  }));
}

template <class T>
nb::tuple to_coo(const SparseTensor& x, int threads) {
  Coo<T> coo = without_gil([&] { return x.to_coo<T>(threads); });
  return nb::make_tuple(to_numpy(std::move(coo.coords)), to_numpy(std::move(coo.values)));
}

nb::dict index_bytes(const SparseTensor& x, int threads) {
  const detail::IndexBytes bytes =
      without_gil([&] { return detail::index_bytes(detail::Bitif::of(x), threads); });
  nb::dict by_format;
  by_format["bitif"] = bytes.bitif;
  by_format["coo"] = bytes.coo;
  by_format["csf"] = bytes.csf;
  by_format["hicoo"] = bytes.hicoo;
  return by_format;
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::enum_<Duplicates>(module, "Duplicates")
      .value("sum", Duplicates::sum)
      .value("mean", Duplicates::mean)
      .value("error", Duplicates::error);
  nb::enum_<Traversal>(module, "Traversal")
      .value("auto", Traversal::automatic)
      .value("lexicographic", Traversal::lexicographic)
      .value("z", Traversal::z)
      .value("hilbert", Traversal::hilbert)
      .value("tiled", Traversal::tiled);
  nb::class_<BuildOptions>(module, "BuildOptions")
      .def_ro("duplicates", &BuildOptions::duplicates)
      .def_ro("threads", &BuildOptions::threads)
      .def(nb::init<Duplicates, Traversal, std::vector<std::size_t>, int>());
  nb::class_<SparseTensor>(module, "Tensor")
      .def_prop_ro("shape", &SparseTensor::shape)
      .def_prop_ro("nnz", &SparseTensor::nnz)
      .def_prop_ro("nbytes", &SparseTensor::nbytes)
      .def_prop_ro("traversal", &SparseTensor::traversal)
      .def_prop_ro("is_float32", [](const SparseTensor& x) { return x.dtype() == DType::float32; })
      .def_prop_ro("card", &SparseTensor::card)
      .def("to", &SparseTensor::to, ReleaseGil())
      .def("index_bytes", index_bytes)
      .def("to_coo", [](const SparseTensor& x, int threads) {
        return x.dtype() == DType::float32 ? to_coo<float>(x, threads) : to_coo<double>(x, threads);
      });
  module.def("build", build);
  nb::enum_<detail::LeftOut>(module, "LeftOut")
      .value("zeros", detail::LeftOut::zeros)
      .value("nans", detail::LeftOut::nans)
      .value("nothing", detail::LeftOut::nothing);
  module.def("from_dense", from_dense<double>);
  module.def("from_dense", from_dense<float>);
}

}  // namespace modeweave::python
