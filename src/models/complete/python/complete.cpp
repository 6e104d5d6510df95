#include "family.hpp"

namespace modeweave::python {
namespace {

struct HeldCompletion {
  InVector<double> range;
  InMatrix<double> members;
  std::vector<InMatrix<float>> rows;
  std::vector<InVector<std::uint64_t>> pairs;
  std::vector<InMatrix<float>> pair_effects;

  [[nodiscard]] CompletionView get() const {
    CompletionView model{view(range), view(members), view(rows), {}, view(pair_effects)};
    for (const InVector<std::uint64_t>& keys : pairs) model.pairs.push_back(view(keys));
    return model;
  }
};

}  // namespace

void bind_complete(nb::module_& module) {
  nb::class_<HeldCompletion>(module, "Completion")
      .def(nb::init<InVector<double>, InMatrix<double>, std::vector<InMatrix<float>>,
                    std::vector<InVector<std::uint64_t>>, std::vector<InMatrix<float>>>())
      .def("predict",
           [](const HeldCompletion& model, const InMatrix<std::int64_t>& cells,
              const Resources& on) {
             return to_numpy(without_gil([&] { return predict(model.get(), view(cells), on); }));
           })
      .def("top",
           [](const HeldCompletion& model, const Exclusions& excluded, std::size_t mode,
              const InMatrix<std::int64_t>& queries, std::size_t count, const Resources& on) {
             return to_python(without_gil(
                 [&] { return top(model.get(), excluded, mode, view(queries), count, on); }));
           });
  module.def("complete",
             [](const SparseTensor& x, const FitSettings& settings, const Resources& on) {
               const FitOptions options = settings.options();
               CompletionModel model = without_gil([&] { return complete(x, options, on); });
               nb::dict fields = record_fields(model);
               nb::list pairs;
               for (std::vector<std::uint64_t>& keys : model.pairs)
                 pairs.append(to_numpy(std::move(keys)));
               fields["_range"] = to_numpy(std::move(model.range));
               fields["_members"] = to_numpy(std::move(model.members));
               fields["_rows"] = to_numpy(std::move(model.rows));
               fields["_pairs"] = pairs;
               fields["_pair_effects"] = to_numpy(std::move(model.pair_effects));
               fields["_errors"] = to_numpy(std::move(model.errors));
               return fields;
             });
}

}  // namespace modeweave::python
