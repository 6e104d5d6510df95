#pragma once

#include <functional>

#include "engine/engine.hpp"

namespace modeweave::detail {

// With a rank of zero, the engine serves only ttm_chain.
using EngineMaker = std::function<std::unique_ptr<Engine<double>>(const Bitif&, std::size_t rank)>;

// The coefficients of a PosteriorStep. A learnt penalty draws new rows towards the mean of the
// model's own, as far as the noise warrants.
Matrix<double> row_penalties(const CpView<double>& model, std::size_t mode);

// The rows of `mode` that minimise the model's own objective, by a fit with the other modes frozen.
// The tensor stores its zeros if the model's loss visits them.
Matrix<double> project_rows(const CpView<double>& model, const Bitif& tensor, std::size_t mode,
                            const EngineMaker& make_engine, int threads);

}  // namespace modeweave::detail
