#include "models/tubal/identity.hpp"

#include <cstring>

namespace modeweave::detail {

Tensor identity_tensor(TubalBackend& host, std::size_t n, const Basis& basis) {
  const Tensor result = host.allocate(basis.tubes, {n, n, basis.length});
  const std::size_t tube_bytes = basis.length * size_of(basis.tubes);
  auto* const cells = static_cast<std::byte*>(result.cells.get());
  std::memset(cells, 0, n * n * tube_bytes);
  if (basis.kind == Basis::Kind::fft) {  // Its tube is known exactly.
    with_real_type(basis.tubes, [&]<class T>() { *static_cast<T*>(result.cells.get()) = 1; });
  } else {
    const Tensor tube = host.to_tubes(host.repeat(basis.layout, Matrix<double>(1, 1, 1)), basis);
    std::memcpy(cells, tube.cells.get(), tube_bytes);
  }
  for (std::size_t i = 1; i < n; ++i)
    std::memcpy(cells + i * (n + 1) * tube_bytes, cells, tube_bytes);
  return result;
}

}  // namespace modeweave::detail
