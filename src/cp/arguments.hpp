#pragma once

#include "modeweave/cp.hpp"

namespace modeweave::detail {

// Refuses bad options before a workspace is made for them.
void check_cp_arguments(const Shape& shape, std::size_t rank, const CpOptions& options);

enum class CpMethod { als, hals, poisson, completion };
CpMethod method_for(const CpOptions& options);

}  // namespace modeweave::detail
