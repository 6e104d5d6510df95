#include "cp_settings.hpp"

namespace modeweave::python {
namespace {

using Factors = std::vector<InMatrix<double>>;

struct Model {
  InVector<double> weights;
  Factors factors;
  Loss loss;
  bool nonnegative;
  Missing missing;
  double noise;

  [[nodiscard]] CpView<double> get() const {
    return {view(weights), view(factors), {loss, nonnegative, missing, noise}};
  }
};

nb::list strange_cells(const Model& model, const SparseTensor& x, std::size_t count,
                       const Resources& resources) {
  nb::list rows;
  for (const StrangeCell& cell :
       without_gil([&] { return strangest(model.get(), x, count, resources); }))
    rows.append(nb::make_tuple(cell.coords, cell.observed, cell.expected, cell.surprise));
  return rows;
}

nb::tuple compare_ranks(const SparseTensor& x, const std::vector<std::size_t>& ranks,
                        std::size_t seeds, const CpSettings& settings, const Resources& resources) {
  const CpOptions options = settings.options();
  const RankChoice choice =
      without_gil([&] { return choose_rank(x, ranks, seeds, options, resources); });
  nb::list rows;
  for (const RankEvidence& row : choice.evidence) {
    rows.append(
        nb::make_tuple(row.rank, row.fit, row.held_out_error, row.agreement, row.core_consistency));
  }
  return nb::make_tuple(choice.best, rows);
}

nb::tuple fit_tucker(const SparseTensor& x, const std::vector<std::size_t>& ranks,
                     const CpSettings& settings, const Resources& resources) {
  const CpOptions given = settings.options();
  const TuckerOptions options{given.seed, given.max_iters, given.tol, given.progress,
                              given.check_interrupt};
  TuckerModel model = without_gil([&] { return tucker(x, ranks, options, resources); });
  return nb::make_tuple(to_numpy(std::move(model.core)), to_numpy(std::move(model.factors)),
                        model.history, name_of(model.stop_reason));
}

}  // namespace

void bind_answers(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def(nb::init<InVector<double>, Factors, Loss, bool, Missing, double>())
      .def("project",
           [](const Model& model, const SparseTensor& x, std::size_t mode, const Resources& on) {
             return to_numpy(without_gil([&] { return project(model.get(), x, mode, on); }));
           })
      .def("slice_errors",
           [](const Model& model, const SparseTensor& x, std::size_t mode, const Resources& on) {
             return to_numpy(without_gil([&] { return slice_errors(model.get(), x, mode, on); }));
           })
      .def(
          "surprise",
          [](const Model& model, const InVector<double>& expected,
             const std::optional<InVector<double>>& observed) {
            const auto values = observed ? std::optional(view(*observed)) : std::nullopt;
            return to_numpy(
                without_gil([&] { return surprise(model.get(), view(expected), values); }));
          },
          nb::arg("expected"), nb::arg("observed").none())
      .def("strangest", strange_cells);
  module.def("choose_rank", compare_ranks);
  module.def("tucker", fit_tucker);
  module.def("predict_tucker", [](const InVector<double>& core, const Factors& factors,
                                  const InCoordinates& coords, const Resources& resources) {
    const TuckerView model{view(core), view(factors)};
    return to_numpy(without_gil([&] { return predict(model, view(coords), resources); }));
  });
}

}  // namespace modeweave::python
