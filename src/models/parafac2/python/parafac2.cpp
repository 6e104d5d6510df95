#include <nanobind/stl/array.h>

#include <algorithm>

#include "family.hpp"

namespace modeweave::python {
namespace {

struct HeldSlice {
  std::size_t rows;
  std::size_t cols;
  InVector<double> values;
  InVector<std::int64_t> row_starts;
  InVector<std::int32_t> columns;
};
using HeldSlices = std::vector<HeldSlice>;
using Bounds = std::array<bool, 3>;

std::vector<Slice> slices_of(const HeldSlices& held) {
  std::vector<Slice> slices;
  for (const HeldSlice& own : held)
    slices.push_back(
        {own.rows, own.cols, view(own.values), view(own.row_starts), view(own.columns)});
  return slices;
}

nb::dict with_parts(nb::dict fields, Parafac2& model) {
  fields["weights"] = to_numpy(std::move(model.weights));
  fields["scores"] = to_numpy(std::move(model.scores));
  fields["profiles"] = to_numpy(std::move(model.profiles));
  fields["loadings"] = to_numpy(std::move(model.loadings));
  return fields;
}

}  // namespace

void bind_parafac2(nb::module_& module) {
  nb::class_<HeldSlice>(module, "Slice")
      .def(nb::init<std::size_t, std::size_t, InVector<double>, InVector<std::int64_t>,
                    InVector<std::int32_t>>())
      .def("known_cells", [](const HeldSlice& own) {
        return static_cast<std::int64_t>(own.rows * own.cols) -
               std::ranges::count_if(view(own.values),
                                     [](double value) { return std::isnan(value); });
      });
  nb::class_<Parafac2>(module, "Parafac2")
      .def("__init__",
           [](Parafac2* self, const InVector<double>& weights, const InMatrix<double>& scores,
              const Factors& profiles, const InMatrix<double>& loadings) {
             new (self)
                 Parafac2{copy_of(weights), copy_of(scores), copy_of(profiles), copy_of(loadings)};
           })
      .def("project",
           [](const Parafac2& model, const HeldSlices& slices, Bounds bounds, const Resources& on) {
             Parafac2Model found =
                 without_gil([&] { return project(model, slices_of(slices), {{}, bounds}, on); });
             return with_parts(record_fields(found), found);
           })
      .def("slice_errors",
           [](const Parafac2& model, const HeldSlices& slices) {
             return to_numpy(without_gil([&] { return slice_errors(model, slices_of(slices)); }));
           })
      .def("core_consistency",
           [](const Parafac2& model, const HeldSlices& slices) {
             return without_gil([&] { return core_consistency(model, slices_of(slices)); });
           })
      .def("projections", [](const Parafac2& model) { return to_numpy(projections(model)); })
      .def("in_standard_form", [](const Parafac2& model) {
        Parafac2 standard = in_standard_form(model);
        return with_parts({}, standard);
      });
  module.def("parafac2", [](const HeldSlices& slices, std::size_t rank, Bounds bounds,
                            const FitSettings& settings, const Resources& on) {
    const Parafac2Options options{settings.options(), bounds};
    Parafac2Model found =
        without_gil([&] { return parafac2(slices_of(slices), rank, options, on); });
    return with_parts(record_fields(found), found);
  });
  module.def("choose_parafac2_rank",
             [](const HeldSlices& slices, const std::vector<std::size_t>& ranks, std::size_t seeds,
                Bounds bounds, const FitSettings& settings, const Resources& on) {
               const Parafac2Options options{settings.options(), bounds};
               return to_python(without_gil(
                   [&] { return choose_rank(slices_of(slices), ranks, seeds, options, on); }));
             });
}

}  // namespace modeweave::python
