// The ways of fitting a CP model. Their arguments have been checked.
#pragma once

#include "cp/fit.hpp"
#include "kernels/host_workspace.hpp"
#include "kernels/slice_backend.hpp"

namespace modeweave::detail {

// Alternating least squares, for any back end.
template <class T>
RawModel<T> fit_als(CpWorkspace<T>& workspace, const Fit& fit);

// Least squares with bounds or penalties, a column at a time.
template <class T>
RawModel<T> fit_hals(HostWorkspace<T>& workspace, const Fit& fit);

// Alternating Poisson regression (CP-APR).
RawModel<double> fit_poisson(SparseWorkspace<double>& workspace, const Fit& fit);

// Least squares on the stored cells alone.
RawModel<double> fit_observed(const SliceBackend& backend, const Bitif& tensor, const Fit& fit);

// New rows for a model of stored cells, drawn towards its own rows' mean as far as noise warrants.
Matrix<double> project_observed(const SliceBackend& backend, const Bitif& tensor,
                                const CpView<double>& model, std::size_t mode, int threads);

}  // namespace modeweave::detail
