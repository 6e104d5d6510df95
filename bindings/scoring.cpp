#include "analysis/row_means.hpp"
#include "analysis/top.hpp"
#include "api/checks.hpp"
#include "dense/factors.hpp"
#include "family.hpp"

namespace modeweave::python {
namespace {

using InCells = InMatrix<std::int64_t>;
using InMarginals = std::vector<InVector<double>>;

Marginals copied(const InMarginals& arrays) {
  Marginals all;
  for (const InVector<double>& array : arrays)
    all.emplace_back(view(array).begin(), view(array).end());
  return all;
}

nb::list marginals_to_numpy(Marginals all) {
  nb::list arrays;
  for (std::vector<double>& mode : all) arrays.append(to_numpy(std::move(mode)));
  return arrays;
}

nb::tuple scores_to_numpy(Scores scores) {
  return nb::make_tuple(to_numpy(std::move(scores.surprise)), to_numpy(std::move(scores.expected)),
                        to_numpy(std::move(scores.reason)));
}

// A Scorer, with the arrays that it reads.
struct HeldScorer {
  Model model;
  Scorer scorer;

  HeldScorer(Model given, const InMarginals& marginals, const InMarginals& averages)
      : model(std::move(given)), scorer(model.get(), copied(marginals), copied(averages)) {}
};

nb::tuple score_cells(const HeldScorer& held, const InCells& cells,
                      const std::optional<InVector<double>>& observed, const Resources& on) {
  return scores_to_numpy(without_gil([&] {
    return observed ? held.scorer.values(view(cells), view(*observed), on)
                    : held.scorer.events(view(cells), on);
  }));
}

nb::tuple window_rates(const HeldScorer& held, const InCells& cells,
                       const InVector<std::int64_t>& window_of_cell,
                       const std::vector<std::size_t>& modes, const InMarginals& exposures,
                       const InCells& ticks, std::size_t ticks_per_window, double seconds) {
  Windows windows{modes, {}, view(ticks), ticks_per_window, seconds};
  for (const InVector<double>& mode : exposures) windows.exposures.push_back(view(mode));
  WindowRates rates =
      without_gil([&] { return held.scorer.rates(view(cells), view(window_of_cell), windows); });
  return nb::make_tuple(to_numpy(std::move(rates.expected)),
                        to_numpy(std::move(rates.independent)));
}

// For a mode that a query leaves out, `stand_ins` has the row to use.
nb::tuple top_indices(const Model& model, const std::vector<std::vector<double>>& stand_ins,
                      const Exclusions& excluded, std::size_t mode, const InCells& queries,
                      std::size_t count, const Resources& on) {
  const int threads = detail::require_support(detail::Work::analysis, on);
  const CpView<double> own = model.get();
  const auto apply_row = [&](std::size_t m, std::int64_t index, double* terms) {
    for (std::size_t r = 0; r < own.weights.size(); ++r)
      terms[r] *=
          index < 0 ? stand_ins.at(m).at(r) : own.factors[m](static_cast<std::size_t>(index), r);
  };
  return to_python(without_gil([&] {
    return detail::top_of(own, apply_row, excluded, mode, view(queries), count, threads);
  }));
}

}  // namespace

void bind_scoring(nb::module_& module) {
  module.attr("UNSEEN") = kUnseenIndex;
  module.attr("AVERAGE") = kAverageIndex;
  module.attr("EVERY") = kEveryIndex;
  nb::class_<HeldScorer>(module, "Scorer")
      .def(nb::init<Model, const InMarginals&, const InMarginals&>())
      .def("score", score_cells, nb::arg("cells"), nb::arg("observed").none(), nb::arg("on"))
      .def("component_sums", [](const HeldScorer& held) { return held.scorer.component_sums(); })
      .def("rates", window_rates);
  nb::class_<Exclusions>(module, "Exclusions")
      .def("__init__", [](Exclusions* self, const InCells& cells, std::size_t mode,
                          const std::vector<std::size_t>& given) {
        new (self) Exclusions(view(cells), mode, given);
      });
  module.def("top", top_indices);
  module.def("gram", [](const InMatrix<double>& factor) {
    return to_numpy(detail::times(view(factor).transposed(), view(factor)));
  });
  // Rows whose Gram matrix is what these lack of that one.
  module.def("rest_of_gram", [](const InMatrix<double>& gram, const InMatrix<double>& rows) {
    detail::Factor rest = detail::times(view(rows).transposed(), view(rows));
    std::ranges::transform(detail::cells_of(copy_of(gram)), detail::cells_of(rest), rest.data(),
                           std::minus{});
    return to_numpy(detail::symmetric_power(std::move(rest), 0.5));
  });
  module.def("require_analysis",
             [](const Resources& on) { detail::require_support(detail::Work::analysis, on); });
  module.def("marginals", [](const SparseTensor& x, Missing missing) {
    return marginals_to_numpy(without_gil([&] { return marginals(x, missing); }));
  });
  nb::class_<detail::RowMeans>(module, "RowMeans")
      .def(nb::init<std::vector<double>, double>())
      .def_ro("means", &detail::RowMeans::means)
      .def_ro("deviation", &detail::RowMeans::deviation);
  module.def("row_means",
             [](const InVector<double>& sums, const InVector<double>& rows, double squares) {
               return detail::row_means(view(sums), view(rows), squares);
             });
  module.def("pooled", [](const detail::RowMeans& a, const InVector<double>& a_rows,
                          const detail::RowMeans& b, const InVector<double>& b_rows) {
    return detail::pooled(a, view(a_rows), b, view(b_rows));
  });
  module.def("update", [](const Model& model, const SparseTensor& x, double forget, double fit,
                          const InMarginals& marginals, const Resources& on) {
    const UpdateOptions options{forget, fit, copied(marginals)};
    UpdatedModel next = without_gil([&] { return update(model.get(), x, options, on); });
    return nb::make_tuple(to_python(std::move(next.model)),
                          marginals_to_numpy(std::move(next.marginals)));
  });
}

}  // namespace modeweave::python
