#include "arrays.hpp"
#include "interrupts.hpp"

namespace modeweave::python {
namespace {

// CpOptions, with the Python objects that its views and callbacks refer to.
struct CpSettings {
  std::size_t rank;
  std::vector<InMatrix<double>> init;
  std::uint64_t seed;
  std::size_t max_iters;
  double tol;
  std::vector<std::size_t> mode_order;
  std::optional<nb::callable> progress;

  [[nodiscard]] CpOptions options() const {
    CpOptions options{view(init), seed, max_iters, tol, mode_order};
    if (progress) {
      options.progress = [this](std::size_t iteration, double fit) {
        const nb::gil_scoped_acquire held;
        (*progress)(iteration, fit);
      };
    }
    options.check_interrupt = InterruptCheck();
    return options;
  }
};

template <class T, class Tensor>
nb::tuple fit(const Tensor& x, const CpSettings& settings, const Resources& resources) {
  const CpOptions options = settings.options();
  CpModel<T> model = without_gil([&] { return cp<T>(x, settings.rank, options, resources); });
  nb::list factors;
  for (Matrix<T>& factor : model.factors) factors.append(to_numpy(std::move(factor)));
  return nb::make_tuple(to_numpy(std::move(model.weights)), factors, model.history,
                        model.stop_reason == StopReason::converged ? "converged" : "max_iters",
                        model.cycles_per_nonzero);
}

template <class T>
void bind_for(nb::module_& module, const char* sparse_name) {
  using Factors = std::vector<InMatrix<T>>;
  module.def(sparse_name, fit<T, SparseTensor>);
  module.def("cp_dense", [](const InVector<T>& cells, const Shape& shape,
                            const CpSettings& settings, const Resources& resources) {
    return fit<T>(DenseView<T>{cells.data(), shape}, settings, resources);
  });
  module.def("predict", [](const InVector<T>& weights, const Factors& factors,
                           const InCoordinates& coords, const Resources& resources) {
    return to_numpy(without_gil(
        [&] { return predict<T>({view(weights), view(factors)}, view(coords), resources); }));
  });
  module.def("export_splatt", [](const InVector<T>& weights, const Factors& factors,
                                 const std::filesystem::path& directory) {
    without_gil([&] { export_splatt<T>({view(weights), view(factors)}, directory); });
  });
}

}  // namespace

void bind_cp(nb::module_& module) {
  nb::class_<CpSettings>(module, "CpSettings")
      .def(nb::init<std::size_t, std::vector<InMatrix<double>>, std::uint64_t, std::size_t, double,
                    std::vector<std::size_t>, std::optional<nb::callable>>(),
           nb::arg("rank"), nb::arg("init"), nb::arg("seed"), nb::arg("max_iters"), nb::arg("tol"),
           nb::arg("mode_order"), nb::arg("progress").none());
  bind_for<double>(module, "cp_float64");
  bind_for<float>(module, "cp_float32");
}

}  // namespace modeweave::python
