#pragma once

#include "models/cp/constrained_engine.hpp"
#include "models/cp/solvers/solver.hpp"

namespace modeweave::detail {

// A solver, and the engine that it runs on.
template <class T>
struct Running {
  std::unique_ptr<Engine<T>> engine;
  std::unique_ptr<EngineSolver<T>> solver;

  void stop() {
    solver.reset();
    engine.reset();
  }

  CpSolver& start(std::unique_ptr<Engine<T>> made, const Fit& fit, Method method,
                  Strengths& strengths) {
    engine = with_constraints(
        std::move(made), fit, [this] { return solver->noise_variance(); }, strengths);
    if (!fit.prior) require_nonzero(engine->value_scale());
    const std::array makers{make_als<T>, make_hals<T>, make_multiplicative<T>, make_newton<T>,
                            make_variational<T>};
    solver = makers.at(static_cast<std::size_t>(method))(*engine, fit);
    return *solver;
  }
};

}  // namespace modeweave::detail
