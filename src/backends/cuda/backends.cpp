#include "backends/cuda/backends.hpp"

#include "backends/cuda/tubal/chunked.hpp"
#include "backends/cuda/tubal/resident.hpp"

namespace modeweave::detail {

std::string describe_cuda_device() { return cuda::Gpu::current()->driver->name(); }

std::unique_ptr<TubalBackend> make_cuda_tubal_backend(tubal::Scheme scheme, int threads,
                                                      double bytes) {
  // Uploads, column-major copies and the factorisations' own buffers come on top of the estimate.
  constexpr double kWorkingCopies = 4;
  auto resident = std::make_unique<cuda::ResidentBackend>(scheme, threads);
  if (resident->session().pool().has_room_for(kWorkingCopies * bytes)) return resident;
  return cuda::make_chunked_backend(std::move(resident));
}

}  // namespace modeweave::detail
