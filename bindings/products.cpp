#include "arrays.hpp"
#include "core/converted.hpp"

namespace modeweave::python {
namespace {

template <class T>
void bind_for(nb::module_& module, const char* fibers_name) {
  using Fibers = SemiSparseTensor<T>;
  const auto share = []<class Item>(const Matrix<Item>& matrix) {
    return nb::ndarray<nb::numpy, const Item>(matrix.data(), {matrix.rows(), matrix.cols()});
  };
  nb::class_<Fibers>(module, fibers_name)
      .def("__init__",
           [](Fibers* fibers, const Shape& shape, std::size_t mode,
              const InMatrix<std::int64_t>& coords, const InMatrix<T>& values) {
             new (fibers) Fibers{shape, mode, detail::converted<std::int64_t>(view(coords)),
                                 detail::converted<T>(view(values))};
           })
      .def_ro("shape", &Fibers::shape)
      .def_ro("mode", &Fibers::mode)
      .def_prop_ro("coords", [share](const Fibers& x) { return share(x.coords); })
      .def_prop_ro("values", [share](const Fibers& x) { return share(x.values); })
      .def("to_dense",
           [](const Fibers& x) { return to_numpy(without_gil([&] { return to_dense(x); })); });

  module.def("ttv", [](const SparseTensor& x, const InVector<T>& vector, std::size_t mode,
                       const Resources& resources) {
    return without_gil([&] { return ttv(x, view(vector), mode, resources); });
  });
  module.def("ttm", [](const SparseTensor& x, const InMatrix<T>& matrix, std::size_t mode,
                       const Resources& resources) {
    return without_gil([&] { return ttm(x, view(matrix), mode, resources); });
  });
  module.def("mttkrp", [](const SparseTensor& x, const std::vector<InMatrix<T>>& factors,
                          std::size_t mode, const Resources& resources) {
    return to_numpy(without_gil([&] { return mttkrp(x, view(factors), mode, resources); }));
  });
}

}  // namespace

void bind_products(nb::module_& module) {
  bind_for<double>(module, "Fibers64");
  bind_for<float>(module, "Fibers32");
}

}  // namespace modeweave::python
