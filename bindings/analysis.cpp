#include "analysis/diagnostics.hpp"
#include "api/checks.hpp"
#include "api/fit.hpp"
#include "family.hpp"
#include "models/cp/predict.hpp"
#include "models/tucker/tucker.hpp"

namespace modeweave::python {
namespace {

using SparseOrDense = std::variant<SparseTensor, InArray<double>, InArray<float>>;

template <class Body>
auto with_tensor(const SparseOrDense& x, const Body& body) {
  return without_gil(
      [&] { return std::visit([&](const auto& held) { return body(tensor_view(held)); }, x); });
}

nb::list strange_cells(const Model& model, const SparseOrDense& x, std::size_t count,
                       const Resources& resources) {
  nb::list rows;
  for (const StrangeCell& cell :
       with_tensor(x, [&](const auto& t) { return strangest(model.get(), t, count, resources); }))
    rows.append(nb::make_tuple(cell.coords, cell.observed, cell.expected, cell.surprise));
  return rows;
}

nb::tuple compare_ranks(const SparseOrDense& x, const std::vector<std::size_t>& ranks,
                        std::size_t seeds, bool float32, const CpSettings& settings,
                        const Resources& resources) {
  const CpOptions options = settings.options();
  return to_python(with_tensor(x, [&](const auto& t) {
    return choose_rank(t, ranks, seeds, options, resources,
                       float32 ? DType::float32 : DType::float64);
  }));
}

nb::dict fit_tucker(const SparseOrDense& x, const std::vector<std::size_t>& ranks, bool float32,
                    const CpSettings& settings, const Resources& resources) {
  const TuckerOptions options = settings.tucker_options(float32);
  return to_python(
      with_tensor(x, [&](const auto& t) { return tucker(t, ranks, options, resources); }));
}

NumpyArray tucker_errors(const InVector<double>& core, const Factors& factors, Missing missing,
                         const SparseTensor& x, std::size_t mode, const Resources& resources) {
  const int threads = detail::require_support(detail::Work::analysis, resources);
  return to_numpy(without_gil([&] {
    return detail::slice_errors({view(core), view(factors)}, missing, detail::Bitif::of(x), mode,
                                threads);
  }));
}

double consistency(const Model& model, const SparseTensor& x, const Resources& resources) {
  const int threads = detail::require_support(detail::Work::analysis, resources);
  if (detail::shape_of(model.get()) != x.shape())
    detail::refuse("the tensor has another shape than the model");
  return without_gil([&] {
    return detail::core_consistency(detail::on_cpu(threads), detail::Bitif::of(x), model.get(),
                                    threads);
  });
}

}  // namespace

void bind_analysis(nb::module_& module) {
  nb::class_<FitSettings>(module, "FitSettings")
      .def(nb::init<std::uint64_t, std::size_t, double, std::optional<std::size_t>,
                    std::optional<nb::callable>>(),
           nb::arg("seed"), nb::arg("max_iters"), nb::arg("tol"), nb::arg("starts").none(),
           nb::arg("progress").none());
  nb::class_<NoiseScales>(module, "NoiseScales")
      .def(nb::init<std::vector<std::vector<double>>, double, double, double>());
  nb::class_<DataModel>(module, "DataModel")
      .def(nb::init<Loss, bool, Missing, double, std::optional<double>, double,
                    std::optional<double>, std::vector<double>, std::vector<Constraint>,
                    std::optional<double>, NoiseScales, std::vector<double>>(),
           nb::arg("loss"), nb::arg("nonnegative"), nb::arg("missing"), nb::arg("noise"),
           nb::arg("reg").none(), nb::arg("l1"), nb::arg("huber_delta").none(),
           nb::arg("column_norms"), nb::arg("constraints"), nb::arg("smoothness").none(),
           nb::arg("scales"), nb::arg("prior_strengths"));
  nb::class_<Model>(module, "Model")
      .def(nb::init<InVector<double>, Factors, DataModel>())
      .def("project",
           [](const Model& model, const SparseOrDense& x, std::size_t mode, const Resources& on) {
             return to_numpy(
                 with_tensor(x, [&](const auto& t) { return project(model.get(), t, mode, on); }));
           })
      .def("slice_errors",
           [](const Model& model, const SparseOrDense& x, std::size_t mode, const Resources& on) {
             return to_numpy(with_tensor(
                 x, [&](const auto& t) { return slice_errors(model.get(), t, mode, on); }));
           })
      .def("strangest", strange_cells)
      .def("core_consistency", consistency)
      .def("explained_by_component",
           [](const Model& model, const SparseTensor& x) {
             return to_numpy(detail::explained_by_component(model.get(), x));
           })
      .def("shares", [](const Model& model) { return detail::component_shares(model.get()); });
  module.def("match", [](const Factors& a, const Factors& b) {
    const std::vector<double> ours(a.at(0).shape(1), 1);
    const std::vector<double> theirs(b.at(0).shape(1), 1);
    Match found = without_gil([&] { return match({ours, view(a)}, {theirs, view(b)}); });
    return nb::make_tuple(found.score, to_numpy(std::move(found.order)),
                          to_numpy(std::move(found.congruence)));
  });
  module.def("leverages", [](const InMatrix<double>& factor, const InMatrix<double>& rows) {
    return to_numpy(without_gil([&] { return detail::leverages(view(factor), view(rows)); }));
  });
  module.attr("WHOLE_MODE") = kWholeMode;
  module.def("tucker_to_dense", [](const InVector<double>& core, const Factors& factors) {
    return to_numpy(without_gil([&] { return to_dense(TuckerView{view(core), view(factors)}); }));
  });
  module.def("tucker_slice_errors", tucker_errors);
  module.def("choose_rank", compare_ranks);
  module.def("tucker", fit_tucker);
  module.def("predict_tucker", [](const InVector<double>& core, const Factors& factors,
                                  const InCoordinates& coords, const Resources& resources) {
    const TuckerView model{view(core), view(factors)};
    return to_numpy(without_gil([&] { return predict(model, view(coords), resources); }));
  });
}

}  // namespace modeweave::python
