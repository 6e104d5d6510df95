#include "family.hpp"

namespace modeweave::python {

void bind_npls(nb::module_& module) {
  nb::class_<Npls>(module, "Npls")
      .def("__init__",
           [](Npls* self, const Factors& loadings, const InMatrix<double>& coefficients,
              const InVector<double>& x_means, const InVector<double>& y_means) {
             new (self)
                 Npls{copy_of(loadings), copy_of(coefficients), copy_of(x_means), copy_of(y_means)};
           })
      .def("project",
           [](const Npls& model, const InArray<double>& x) {
             return to_numpy(without_gil([&] { return project(model, tensor_view(x)); }));
           })
      .def("responses", [](const Npls& model, const InMatrix<double>& scores) {
        return to_numpy(responses(model, copy_of(scores)));
      });
  module.def(
      "npls",
      [](const InArray<double>& x, const InMatrix<double>& y, std::optional<std::size_t> rank,
         std::size_t folds, std::uint64_t seed, const Resources& on) {
        NplsOptions options{.rank = rank, .folds = folds};
        options.fit.seed = seed;
        NplsModel model = without_gil([&] { return npls(tensor_view(x), view(y), options, on); });
        nb::dict fields = record_fields(model);
        model.loadings.insert(model.loadings.begin(), std::move(model.scores));
        fields["factors"] = to_numpy(std::move(model.loadings));
        fields["coefficients"] = to_numpy(std::move(model.coefficients));
        fields["_x_means"] = to_numpy(std::move(model.x_means));
        fields["_y_means"] = to_numpy(std::move(model.y_means));
        fields["_cross_validated"] = to_numpy(std::move(model.cross_validated));
        fields["errors_by_rank"] = to_numpy(std::move(model.errors_by_rank));
        return fields;
      },
      nb::arg("x"), nb::arg("y"), nb::arg("rank").none(), nb::arg("folds"), nb::arg("seed"),
      nb::arg("resources"));
}

}  // namespace modeweave::python
