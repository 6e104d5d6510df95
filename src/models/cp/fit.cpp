#include "models/cp/fit.hpp"

#include "core/blas.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/method.hpp"

namespace modeweave::detail {

template <class T>
RawModel<T> fit_cp(Engine<T>& engine, const Fit& fit) {
  const Work work = work_of(fit.options);
  if (work == Work::stored_cells && fit.count(*fit.cells) == 0)
    refuse("no cell is observed: there is nothing to fit");
  require_nonzero(engine.value_scale());
  const auto make = work == Work::least_squares           ? make_als<T>
                    : work == Work::bounded_least_squares ? make_hals<T>
                    : work == Work::counts                ? make_poisson<T>
                                                          : make_completion<T>;
  const SerialBlas serial_blas;
  const std::unique_ptr<CpMethod<T>> method = make(engine, fit);
  return method->finish(solve(*method, {fit.free_modes(engine.shape()), fit.options}, fit.team));
}

template RawModel<float> fit_cp(Engine<float>&, const Fit&);
template RawModel<double> fit_cp(Engine<double>&, const Fit&);

}  // namespace modeweave::detail
