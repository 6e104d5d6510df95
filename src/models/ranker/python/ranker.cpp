#include "family.hpp"

namespace modeweave::python {
namespace {

using InCellRows = InMatrix<std::int64_t>;

struct HeldRanker {
  std::size_t target;
  std::size_t main;
  bool is_same;
  std::vector<InMatrix<float>> vectors;
  InMatrix<float> main_neighbours;
  InMatrix<float> target_neighbours;
  InMatrix<float> popularity;
  InVector<double> weights;

  [[nodiscard]] RankerView get() const {
    return {target,
            main,
            is_same,
            view(vectors),
            view(main_neighbours),
            view(target_neighbours),
            view(popularity),
            view(weights)};
  }
};

nb::dict fit_ranker(const SparseTensor& x, RankerOptions options, const FitSettings& settings,
                    const Resources& on) {
  options.seed = settings.seed;
  options.max_iters = settings.max_iters;
  options.progress = calling(settings.progress);
  RankerModel model = without_gil([&] { return ranker(x, options, on); });
  nb::dict fields = record_fields(model);
  fields["_main"] = model.main;
  fields["_vectors"] = to_numpy(std::move(model.vectors));
  fields["_main_neighbours"] = to_numpy(std::move(model.main_neighbours));
  fields["_target_neighbours"] = to_numpy(std::move(model.target_neighbours));
  fields["_popularity"] = to_numpy(std::move(model.popularity));
  fields["_weights"] = to_numpy(std::move(model.weights));
  return fields;
}

}  // namespace

void bind_ranker(nb::module_& module) {
  nb::class_<RankerOptions>(module, "RankerOptions")
      .def(nb::init<std::size_t, std::optional<std::size_t>, std::optional<std::size_t>,
                    std::optional<double>, std::size_t>(),
           nb::arg("target"), nb::arg("same").none(), nb::arg("rank").none(),
           nb::arg("penalty").none(), nb::arg("negatives"));
  module.def("ranker", fit_ranker);
  nb::class_<HeldRanker>(module, "Ranker")
      .def(nb::init<std::size_t, std::size_t, bool, std::vector<InMatrix<float>>, InMatrix<float>,
                    InMatrix<float>, InMatrix<float>, InVector<double>>())
      .def("predict",
           [](const HeldRanker& model, std::size_t mode, const InCellRows& cells) {
             return to_numpy(without_gil([&] { return predict(model.get(), mode, view(cells)); }));
           })
      .def("project", [](const HeldRanker& model, std::size_t mode, const InCellRows& cells,
                         std::size_t count) {
        return to_numpy(
            without_gil([&] { return project(model.get(), mode, view(cells), count); }));
      });
  nb::class_<RankedLabels>(module, "RankedLabels")
      .def("__init__", [](RankedLabels* self, const HeldRanker& model,
                          std::size_t mode) { new (self) RankedLabels(model.get(), mode); })
      .def("top",
           [](const RankedLabels& labels, const HeldRanker& model, const Exclusions& excluded,
              const InCellRows& queries, std::size_t count, const Resources& on) {
             return to_python(without_gil(
                 [&] { return labels.top(model.get(), excluded, view(queries), count, on); }));
           })
      .def("evaluate",
           [](const RankedLabels& labels, const HeldRanker& model, const Exclusions& excluded,
              const InCellRows& cells, std::size_t count, const Resources& on) {
             const auto [ours, baseline] = without_gil(
                 [&] { return labels.evaluate(model.get(), excluded, view(cells), count, on); });
             return std::vector{ours.mrr, ours.recall, baseline.mrr, baseline.recall};
           });
}

}  // namespace modeweave::python
