#include "api/fit.hpp"

#include "cp/arguments.hpp"
#include "cp/columns.hpp"
#include "cp/finish.hpp"
#include "cp/methods.hpp"
#include "cpu/workspaces.hpp"
#include "mpi/workspace.hpp"
#include "sparse/fingerprint.hpp"

namespace modeweave::detail {
namespace {

template <class T>
std::unique_ptr<SparseWorkspace<T>> workspace_for(const Bitif& tensor, const Fit& fit,
                                                  std::uint64_t& sent) {
  if (fit.team.size() == 1) return make_cpu_workspace<T>(tensor, fit.rank, fit.threads);
  const ValueScale scale = joint_scale(measure_values(tensor, fit.threads), fit.team);
  return make_shared_workspace(tensor, fit.rank,
                               make_cpu_workspace<T>(tensor, fit.rank, fit.threads, scale),
                               fit.team, sent, fit.threads);
}

template <class T, class Finish>
auto fit_and_finish(const Bitif& tensor, const Fit& fit, std::uint64_t& sent,
                    const Finish& finish) {
  const CpMethod method = method_for(fit.options);
  if (method == CpMethod::completion)
    return finish(fit_observed(*make_cpu_slices(fit.threads), tensor, fit));
  if (method == CpMethod::poisson)
    return finish(fit_poisson(*workspace_for<double>(tensor, fit, sent), fit));
  const auto workspace = workspace_for<T>(tensor, fit, sent);
  return finish(method == CpMethod::als ? fit_als(*workspace, fit) : fit_hals(*workspace, fit));
}

}  // namespace

Fit fit_of_tensor(const Bitif& tensor, std::size_t rank, const CpOptions& options, int threads,
                  Team& team) {
  if (options.checkpoint.empty()) return {rank, options, threads, team};
  const Buffer<std::uint64_t> parts =
      team.gather_one(fingerprint(tensor, options.missing == Missing::unknown, threads));
  return {rank, options, threads, team, std::reduce(parts.begin(), parts.end())};
}

template <class T>
CpModel<T> cp_on_cpu(const Bitif& tensor, const Fit& fit, std::uint64_t& sent) {
  const auto nnz = static_cast<std::uint64_t>(fit.team.sum(static_cast<double>(tensor.nnz)));
  return fit_and_finish<T>(tensor, fit, sent,
                           [&](auto raw) { return in_standard_form<T>(std::move(raw), nnz, fit); });
}

template CpModel<float> cp_on_cpu(const Bitif&, const Fit&, std::uint64_t&);
template CpModel<double> cp_on_cpu(const Bitif&, const Fit&, std::uint64_t&);

Matrix<double> project_on_cpu(const CpView<double>& model, const Bitif& tensor, std::size_t mode,
                              int threads) {
  if (model.data.missing == Missing::unknown)
    return project_observed(*make_cpu_slices(threads), tensor, model, mode, threads);
  const std::size_t rank = model.weights.size();
  if (measure_values(tensor, threads).squared_norm == 0) return {tensor.shape[mode], rank, 0};

  CpOptions options{.init = model.factors,
                    .tol = 1e-10,
                    .loss = model.data.loss,
                    .nonnegative = model.data.nonnegative,
                    .frozen = natural_order(tensor.order())};
  std::erase(options.frozen, mode);
  if (method_for(options) == CpMethod::als) options.max_iters = 1;
  // With the weights as its one row, the start's weights are those of the frozen unit columns.
  options.init[mode] = {model.weights.data(), 1, rank};
  Team alone;
  const Fit fit{rank, options, threads, alone};
  const std::vector<double> own_weights = starting_weights(fit);
  options.init[mode] = {model.weights.data(), tensor.shape[mode], rank, 0};
  std::uint64_t sent = 0;
  return fit_and_finish<double>(tensor, fit, sent, [&](RawModel<double> raw) {
    std::vector<double> scales;
    for (std::size_t r = 0; r < rank; ++r) {
      const bool alive = own_weights[r] > 0 && raw.norms[mode][r] > 0;
      const double weight = std::copysign(own_weights[r], model.weights[r]);
      scales.push_back(alive ? raw.weights[r] / weight / raw.norms[mode][r] : 0);
    }
    scale_columns(raw.factors[mode].data(), tensor.shape[mode], rank, scales);
    return std::move(raw.factors[mode]);
  });
}

}  // namespace modeweave::detail
