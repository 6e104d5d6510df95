// CP's options and models, with the Python objects that their views and callbacks refer to.
#pragma once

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
            {core, view(init)}};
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

template <class T>
nb::tuple to_python(CpModel<T> model) {
  return nb::make_tuple(to_numpy(std::move(model.weights)), to_numpy(std::move(model.factors)),
                        model.history, name_of(model.stop_reason), model.cycles_per_nonzero,
                        model.fit, model.data.noise, model.data.huber_delta,
                        model.data.column_norms, model.warnings);
}

inline nb::tuple to_python(TuckerModel model) {
  return nb::make_tuple(to_numpy(std::move(model.core)), to_numpy(std::move(model.factors)),
                        model.history, name_of(model.stop_reason));
}

}  // namespace modeweave::python
