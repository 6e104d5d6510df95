#pragma once

#include "kernels/slice_backend.hpp"
#include "modeweave/answers.hpp"

namespace modeweave::detail {

// As the public functions, on some back end.
struct Fitters {
  std::function<CpModel<double>(const Bitif&, std::size_t rank, const CpOptions&)> cp;
  std::function<Matrix<double>(const CpView<double>&, const Bitif&, std::size_t mode)> project;
};

// `ranks` ascend.
RankChoice compare_ranks(const SliceBackend& backend, const Fitters& fitters, const Bitif& tensor,
                         const std::vector<std::size_t>& ranks, std::size_t seeds,
                         const CpOptions& options, int threads);

}  // namespace modeweave::detail
