// CP fits that several public functions, and the bindings, share.
#pragma once

#include "cp/fit.hpp"
#include "modeweave/io.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

Fit fit_of_tensor(const Bitif& tensor, std::size_t rank, const CpOptions& options, int threads,
                  Team& team);

// On the CPU, by the method that the options call for. `tensor` is this process's share, and `sent`
// counts the bytes of rows that it exchanges.
template <class T>
CpModel<T> cp_on_cpu(const Bitif& tensor, const Fit& fit, std::uint64_t& sent);

Matrix<double> project_on_cpu(const CpView<double>& model, const Bitif& tensor, std::size_t mode,
                              int threads);

// These run inside Team::run.
Bitif read_share(const std::filesystem::path& path, const ReadOptions& options, Team& team);
template <class T>
CpModel<T> cp_of_share(const Bitif& share, std::size_t rank, const CpOptions& options,
                       const Resources& resources, Team& team, std::uint64_t& sent);

}  // namespace modeweave::detail
