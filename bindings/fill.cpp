#include <nanobind/stl/complex.h>

#include "cp_settings.hpp"

namespace modeweave::python {

void bind_fill(nb::module_& module) {
  module.def(
      "fill",
      [](const InVector<double>& cells, const Shape& shape, std::uint64_t seed,
         std::optional<std::size_t> keep_gaps, const std::vector<std::vector<double>>& positions,
         const std::optional<nb::callable>& progress, const Resources& on) {
        const FillOptions options{seed, calling(progress), keep_gaps, positions};
        Filled found = without_gil([&] { return fill({cells.data(), shape}, options, on); });
        nb::list methods;
        for (const FillMethod& method : found.methods)
          methods.append(nb::make_tuple(method.name, method.rmse, method.weight));
        return nb::make_tuple(
            to_numpy(std::move(found.cells)), found.expected_rmse, methods, found.warnings,
            nb::make_tuple(found.rmse_interval.first, found.rmse_interval.second));
      },
      nb::arg("cells"), nb::arg("shape"), nb::arg("seed"), nb::arg("keep_gaps").none(),
      nb::arg("positions"), nb::arg("progress").none(), nb::arg("on"));
  nb::enum_<tubal::TubeBasis>(module, "TubeBasis")
      .value("fft", tubal::TubeBasis::fft)
      .value("dct", tubal::TubeBasis::dct)
      .value("learnt", tubal::TubeBasis::learnt);
  module.def(
      "choose_tubes",
      [](const InVector<double>& cells, const Shape& shape, const std::vector<std::size_t>& axes,
         std::optional<tubal::TubeBasis> basis, const Resources& on) {
        tubal::TubeChoice found = without_gil(
            [&] { return tubal::choose_tubes({cells.data(), shape}, {axes, basis}, on); });
        return nb::make_tuple(found.axes, found.basis, to_numpy(std::move(found.learnt)),
                              found.rmse);
      },
      nb::arg("cells"), nb::arg("shape"), nb::arg("axes"), nb::arg("basis").none(), nb::arg("on"));
}

}  // namespace modeweave::python
