#include <nanobind/stl/complex.h>

#include "family.hpp"

namespace modeweave::python {
namespace {

nb::dict complex_fields(ComplexModel model) {
  nb::dict fields = fields_of(model);
  fields["core"] = to_numpy(std::move(model.core));
  return fields;
}

}  // namespace

void bind_complex(nb::module_& module) {
  using ComplexFactors = std::vector<InMatrix<Complex>>;
  module.def("complex_cp", [](const InArray<Complex>& x, std::size_t rank,
                              const FitSettings& settings, const Resources& on) {
    const FitOptions options = settings.options();
    return complex_fields(
        without_gil([&] { return complex_cp(tensor_view(x), rank, options, on); }));
  });
  module.def("complex_tucker", [](const InArray<Complex>& x, const std::vector<std::size_t>& ranks,
                                  const FitSettings& settings, const Resources& on) {
    const FitOptions options = settings.options();
    return complex_fields(
        without_gil([&] { return complex_tucker(tensor_view(x), ranks, options, on); }));
  });
  module.def("complex_to_dense", [](const InVector<Complex>& core, const ComplexFactors& factors) {
    return to_numpy(
        without_gil([&] { return to_dense(ComplexModel{{}, copy_of(core), copy_of(factors)}); }));
  });
  module.def("predict_complex", [](const InVector<Complex>& core, const ComplexFactors& factors,
                                   const InMatrix<std::int64_t>& coords) {
    return to_numpy(without_gil(
        [&] { return predict(ComplexModel{{}, copy_of(core), copy_of(factors)}, view(coords)); }));
  });
}

}  // namespace modeweave::python
