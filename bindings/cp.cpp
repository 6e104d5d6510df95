#include "core/converted.hpp"
#include "cp_settings.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/standard_form.hpp"

namespace modeweave::python {
namespace {

template <class T, class Tensor>
nb::dict fit(const Tensor& x, std::size_t rank, const CpSettings& settings,
             const Resources& resources) {
  const CpOptions options = settings.options();
  return to_python(without_gil([&] { return cp<T>(x, rank, options, resources); }));
}

// For another library's model, with its weights in its factors.
nb::dict standard_form(const std::vector<InMatrix<double>>& factors) {
  detail::RawModel<double> raw;
  for (const InMatrix<double>& factor : factors)
    raw.factors.push_back(detail::converted<double>(view(factor)));
  detail::weigh(raw, detail::grams_of(raw.factors, 1));
  const std::size_t rank = raw.weights.size();
  detail::Team alone;
  return to_python(detail::in_standard_form<double>(std::move(raw), {rank, {}, 1, alone}));
}

template <class T>
void bind_fits(nb::module_& module, const char* sparse_name) {
  using TypedFactors = std::vector<InMatrix<T>>;
  module.def(sparse_name, fit<T, SparseTensor>);
  module.def("cp_dense", [](const InVector<T>& cells, const Shape& shape, std::size_t rank,
                            const CpSettings& settings, const Resources& resources) {
    return fit<T>(DenseView<T>{cells.data(), shape}, rank, settings, resources);
  });
  module.def("predict", [](const InVector<T>& weights, const TypedFactors& factors, Loss loss,
                           const InCoordinates& coords, const Resources& resources) {
    return to_numpy(without_gil([&] {
      return predict<T>({view(weights), view(factors), {loss}}, view(coords), resources);
    }));
  });
  module.def("to_dense", [](const InVector<T>& weights, const TypedFactors& factors, Loss loss,
                            const Resources& resources) {
    return to_numpy(without_gil(
        [&] { return to_dense<T>({view(weights), view(factors), {loss}}, resources); }));
  });
  module.def("export_splatt", [](const InVector<T>& weights, const TypedFactors& factors,
                                 const std::filesystem::path& directory) {
    without_gil([&] { export_splatt<T>({view(weights), view(factors)}, directory); });
  });
}

}  // namespace

void bind_cp(nb::module_& module) {
  nb::enum_<Loss> losses(module, "Loss");
  for (int number = 0; const detail::LossTraits& loss : detail::all_losses())
    losses.value(loss.name, static_cast<Loss>(number++));
  module.def("is_likelihood", detail::is_likelihood);
  nb::class_<Constraint>(module, "Constraint")
      .def(nb::init<std::size_t, bool, bool, bool, bool, std::optional<double>, std::vector<double>,
                    double, bool>(),
           nb::arg("mode"), nb::arg("nonnegative"), nb::arg("unimodal"), nb::arg("simplex"),
           nb::arg("smooth"), nb::arg("l1").none(), nb::arg("positions"), nb::arg("period"),
           nb::arg("orthogonal"));
  nb::enum_<Missing>(module, "Missing")
      .value("zero", Missing::zero)
      .value("unknown", Missing::unknown);
  nb::enum_<Goal>(module, "Goal")
      .value("components", Goal::components)
      .value("prediction", Goal::prediction);
  nb::class_<CpOptions>(module, "CpOptions")
      .def(nb::init<>())
      .def_rw("seed", &CpOptions::seed)
      .def_rw("max_iters", &CpOptions::max_iters)
      .def_rw("tol", &CpOptions::tol)
      .def_rw("mode_order", &CpOptions::mode_order)
      .def_rw("loss", &CpOptions::loss)
      .def_rw("nonnegative", &CpOptions::nonnegative)
      .def_rw("missing", &CpOptions::missing)
      .def_rw("reg", &CpOptions::reg, nb::for_setter(nb::arg("reg").none()))
      .def_rw("l1", &CpOptions::l1)
      .def_rw("frozen", &CpOptions::frozen)
      .def_rw("validation", &CpOptions::validation)
      .def_rw("checkpoint", &CpOptions::checkpoint)
      .def_rw("starts", &CpOptions::starts, nb::for_setter(nb::arg("starts").none()))
      .def_rw("svd_start", &CpOptions::svd_start)
      .def_rw("constraints", &CpOptions::constraints)
      .def_rw("smoothness", &CpOptions::smoothness, nb::for_setter(nb::arg("smoothness").none()))
      .def_rw("goal", &CpOptions::goal, nb::for_setter(nb::arg("goal").none()))
      .def_rw("resume", &CpOptions::resume)
      .def_rw("huber_delta", &CpOptions::huber_delta, nb::for_setter(nb::arg("delta").none()));
  nb::class_<CpSettings>(module, "CpSettings")
      .def(nb::init<CpOptions, std::vector<InMatrix<double>>, std::optional<nb::callable>>(),
           nb::arg("options"), nb::arg("init"), nb::arg("progress").none())
      .def_rw("core", &CpSettings::core);
  module.def("standard_form", standard_form);
  bind_fits<double>(module, "cp_float64");
  bind_fits<float>(module, "cp_float32");
}

}  // namespace modeweave::python
