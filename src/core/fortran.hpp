// How BLAS and LAPACK are called. Fortran passes each character argument's length after the rest.
#pragma once

#include <limits>

#include "core/errors.hpp"

#ifdef MODEWEAVE_SCIPY_OPENBLAS
#define MODEWEAVE_BLAS(name) scipy_##name
#else
#define MODEWEAVE_BLAS(name) name
#endif

namespace modeweave::detail {

template <class Size>
int blas_int(Size size) {
  if (size > static_cast<Size>(std::numeric_limits<int>::max())) {
    refuse("a matrix size of ", size, " is past BLAS's limit of 2^31 - 1");
  }
  return static_cast<int>(size);
}

}  // namespace modeweave::detail
