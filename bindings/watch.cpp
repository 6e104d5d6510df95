#include <nanobind/stl/tuple.h>

#include "analysis/count_tails.hpp"
#include "arrays.hpp"
#include "core/converted.hpp"

namespace modeweave::python {
namespace {

using InCounts = std::tuple<InMatrix<std::int64_t>, InVector<std::int64_t>, InVector<double>,
                            InVector<double>, InVector<double>>;

WindowCounts counts_of(const InCounts& given) {
  return std::apply([](const auto&... arrays) { return WindowCounts{view(arrays)...}; }, given);
}

// The habits, the clock as one row, and then each mode's labels.
Watch watch_from(const std::vector<InMatrix<double>>& arrays) {
  WatchState state{{}, detail::converted<double>(view(arrays.at(0))), {}};
  const Matrix<double> clock = detail::converted<double>(view(arrays.at(1)));
  state.clock.assign(clock.data(), clock.data() + clock.rows() * clock.cols());
  for (const InMatrix<double>& table : std::span(arrays).subspan(2))
    state.labels.push_back(detail::converted<double>(view(table)));
  return Watch(std::move(state));
}

nb::list arrays_of(const Watch& watch) {
  const WatchState& state = watch.state();
  nb::list arrays;
  arrays.append(to_numpy(state.habits));
  arrays.append(adopt<double>(state.clock, {1, state.clock.size()}));
  for (const Matrix<double>& table : state.labels) arrays.append(to_numpy(table));
  return arrays;
}

nb::tuple alerts_of(const Watch& watch, const InCounts& counts, double hours) {
  Alerts found = without_gil([&] { return watch.alerts(counts_of(counts), hours); });
  std::vector<std::int32_t> signs;
  for (const Sign sign : found.sign) signs.push_back(static_cast<std::int32_t>(sign));
  return nb::make_tuple(to_numpy(std::move(found.surprise)), to_numpy(std::move(signs)),
                        to_numpy(std::move(found.column)), to_numpy(std::move(found.usual)),
                        to_numpy(std::move(found.observed)));
}

}  // namespace

void bind_watch(nb::module_& module) {
  module.def("poisson_surprises",
             [](const InVector<double>& counts, const InVector<double>& means) {
               detail::check_counts(view(counts), means.size());
               std::vector<double> surprises;
               for (std::size_t i = 0; i < means.size(); ++i)
                 surprises.push_back(detail::count_surprise({}, counts(i), means(i)));
               return to_numpy(std::move(surprises));
             });
  nb::class_<Watch>(module, "Watch")
      .def_static(
          "of_past",
          [](const InCounts& past) { return without_gil([&] { return Watch(counts_of(past)); }); })
      .def_static("from_arrays", watch_from)
      .def("arrays", arrays_of)
      .def("alerts", alerts_of)
      .def("bursts",
           [](const Watch& watch, const InCounts& counts, double hours) {
             Scores found = without_gil([&] { return watch.bursts(counts_of(counts), hours); });
             return nb::make_tuple(to_numpy(std::move(found.surprise)),
                                   to_numpy(std::move(found.expected)));
           })
      .def("taught", [](Watch watch, const InCounts& counts, double forget) {
        std::vector<double> weights =
            without_gil([&] { return watch.learn(counts_of(counts), forget); });
        return nb::make_tuple(std::move(watch), to_numpy(std::move(weights)));
      });
}

}  // namespace modeweave::python
