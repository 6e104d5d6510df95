#include "backends/cuda/backends.hpp"

#include "backends/cuda/tubal/chunked.hpp"
#include "backends/cuda/tubal/resident.hpp"

namespace modeweave::detail {

int count_cuda_cards() { return cuda::Gpu::count(); }

std::string describe_cuda_device(int card) { return cuda::Gpu::current(card)->driver->name(); }

std::unique_ptr<TubalBackend> make_cuda_tubal_backend(tubal::Scheme scheme, CudaPlace place,
                                                      double bytes) {
  // Uploads, column-major copies and the factorisations' own buffers come on top of the estimate.
  constexpr double kWorkingCopies = 4;
  auto resident = std::make_unique<cuda::ResidentBackend>(scheme, place);
  if (resident->session().pool().has_room_for(kWorkingCopies * bytes)) return resident;
  return cuda::make_chunked_backend(std::move(resident));
}

}  // namespace modeweave::detail
