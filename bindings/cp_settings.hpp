// CP's options and models, with the Python objects that their views and callbacks refer to.
#pragma once

#include <nanobind/stl/map.h>

#include "arrays.hpp"

namespace modeweave::python {

inline std::function<void(std::size_t, double)> calling(const std::optional<nb::callable>& report) {
  if (!report) return {};
  return [&callable = *report](std::size_t iteration, double figure) {
    const nb::gil_scoped_acquire held;
    callable(iteration, figure);
  };
}

struct CpSettings {
  CpOptions plain;
  std::vector<InMatrix<double>> init;
  std::optional<nb::callable> progress;
  std::vector<double> core = {};  // Of a Tucker model's start.

  [[nodiscard]] CpOptions options() const {
    CpOptions options = plain;
    options.init = view(init);
    options.progress = calling(progress);
    options.check_interrupt = detail::check_interrupt;
    return options;
  }

  [[nodiscard]] TuckerOptions tucker_options(bool float32) const {
    return {plain.seed,
            plain.max_iters,
            plain.tol,
            calling(progress),
            detail::check_interrupt,
            plain.checkpoint,
            plain.resume,
            float32 ? DType::float32 : DType::float64,
            plain.missing,
            plain.nonnegative,
            {core, view(init)},
            plain.validation};
  }
};

using Factors = std::vector<InMatrix<double>>;

struct Model {
  InVector<double> weights;
  Factors factors;
  DataModel data;

  [[nodiscard]] CpView<double> get() const { return {view(weights), view(factors), data}; }
};

inline const char* name_of(StopReason reason) {
  return std::array{"converged", "max_iters", "validation"}[static_cast<std::size_t>(reason)];
}

template <class T>
nb::list to_numpy(std::vector<Matrix<T>> factors) {
  nb::list arrays;
  for (Matrix<T>& factor : factors) arrays.append(to_numpy(std::move(factor)));
  return arrays;
}

// The names are those of the Python models' fields.
template <class Model>
nb::dict record_fields(const Model& model) {
  nb::dict fields;
  fields["history"] = model.history;
  fields["stop_reason"] = name_of(model.stop_reason);
  fields["_settings"] = model.settings;
  fields["_warnings"] = nb::tuple(nb::cast(model.warnings));
  if (const std::optional<Validation>& found = model.validation)
    fields["_validation"] = nb::make_tuple(found->error, found->baseline);
  return fields;
}

template <class Model>
nb::dict fields_of(Model& model) {
  nb::dict fields = record_fields(model);
  fields["factors"] = to_numpy(std::move(model.factors));
  return fields;
}

template <class T>
nb::dict to_python(CpModel<T> model) {
  nb::dict fields = fields_of(model);
  fields["weights"] = to_numpy(std::move(model.weights));
  if (model.cycles_per_nonzero != 0) fields["cycles_per_nonzero"] = model.cycles_per_nonzero;
  fields["huber_delta"] = model.data.huber_delta;
  fields["_fit"] = model.fit;
  fields["_noise"] = model.data.noise;
  fields["_column_norms"] = nb::tuple(nb::cast(model.data.column_norms));
  if (NoiseScales& scales = model.data.scales; !scales.by_label.empty()) {
    nb::list arrays;
    arrays.append(to_numpy(std::vector{scales.size, scales.noise, scales.unexplained}));
    for (std::vector<double>& own : scales.by_label) arrays.append(to_numpy(std::move(own)));
    fields["_scales"] = nb::tuple(arrays);
  }
  return fields;
}

inline nb::dict to_python(TuckerModel model) {
  nb::dict fields = fields_of(model);
  fields["core"] = to_numpy(std::move(model.core));
  return fields;
}

}  // namespace modeweave::python
