#include "family.hpp"

namespace modeweave::python {

void bind_study(nb::module_& module) {
  using Place = std::optional<std::size_t>;
  nb::class_<Preparation>(module, "Preparation")
      .def(
          "__init__",
          [](Preparation* self, const Shape& shape, Place center, const InVector<double>& offsets,
             Place scale, const InVector<double>& scales) {
            new (self) Preparation{shape, center, copy_of(offsets), scale, copy_of(scales)};
          },
          nb::arg("shape"), nb::arg("center").none(), nb::arg("offsets"), nb::arg("scale").none(),
          nb::arg("scales"))
      .def("prepared",
           [](const Preparation& own, const InArray<double>& x) {
             return to_numpy(prepared(own, tensor_view(x)));
           })
      .def("restored",
           [](const Preparation& own, const InArray<double>& x) {
             return to_numpy(restored(own, tensor_view(x)));
           })
      .def("levels_at", [](const Preparation& own, const InMatrix<std::int64_t>& cells) {
        return to_numpy(levels_at(own, view(cells)));
      });
  module.def(
      "offsets_and_scales",
      [](const InArray<double>& x, Place center, Place scale) {
        Preparation own = preparation_of(tensor_view(x), center, scale);
        return nb::make_tuple(to_numpy(std::move(own.offsets)), to_numpy(std::move(own.scales)));
      },
      nb::arg("x"), nb::arg("center").none(), nb::arg("scale").none());
  module.def("weighted_cp", [](const InArray<double>& x, const InArray<double>& weights,
                               std::size_t rank, const CpSettings& settings, const Resources& on) {
    const CpOptions options = settings.options();
    return to_python(without_gil(
        [&] { return weighted_cp(tensor_view(x), weights.data(), rank, options, on); }));
  });
  module.def("bootstrap", [](const InArray<double>& x, const Model& model, std::size_t mode,
                             std::size_t count, double level, const CpSettings& settings,
                             const Resources& on) {
    const CpOptions options = settings.options();
    Bands bands = without_gil(
        [&] { return bootstrap(tensor_view(x), model.get(), mode, count, level, options, on); });
    return nb::make_tuple(to_numpy(std::move(bands.lower)), to_numpy(std::move(bands.upper)),
                          to_numpy(std::move(bands.scores)));
  });
}

}  // namespace modeweave::python
