#include "backends/cuda/nvidia/libraries.hpp"

#include <dlfcn.h>

#include <string_view>

#include "backends/cuda/backends.hpp"
#include "core/errors.hpp"

namespace modeweave::detail::cuda {
namespace {

void check_code(int code, int out_of_memory, const char* what) {
  if (code == 0) return;
  if (code == out_of_memory) throw MemoryError(concat("out of GPU memory, in ", what));
  throw DeviceError(concat(what, " failed with status ", code));
}

}  // namespace

void* find_routine(const char* name) {
  const std::string_view text = name;
  const auto [stem, version] = text.starts_with("cublas")  ? std::pair("cublas", CUBLAS_VER_MAJOR)
                               : text.starts_with("cufft") ? std::pair("cufft", CUFFT_VER_MAJOR)
                               : text.starts_with("cusolver")
                                   ? std::pair("cusolver", CUSOLVER_VER_MAJOR)
                                   : std::pair("cuda", 1);
  const std::string file = concat("lib", stem, ".so.", version);
  // A copy that PyTorch or CuPy has loaded comes first, and the toolkit that built this last.
  void* library = dlopen(file.c_str(), RTLD_LAZY);
  std::vector<std::string> folders = cuda_library_folders();
  folders.emplace_back(MODEWEAVE_CUDA_LIBRARIES);
  for (const std::string& folder : folders) {
    if (library == nullptr) library = dlopen(concat(folder, '/', file).c_str(), RTLD_LAZY);
  }
  void* const routine = library != nullptr ? dlsym(library, name) : nullptr;
  if (routine == nullptr) {
    throw DeviceError(concat("cannot load ", name, " from ", file, "; pip install nvidia-", stem,
                             CUDART_VERSION < 13000 ? "-cu12" : "",
                             ", or put the CUDA toolkit's libraries on LD_LIBRARY_PATH (",
                             dlerror(), ")"));
  }
  return routine;
}

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it again.
  if (status == cudaErrorMemoryAllocation)
    throw MemoryError(concat("out of GPU memory, in ", what));
  throw DeviceError(concat(what, " failed: ", cudaGetErrorString(status)));
}

void check(cublasStatus_t status, const char* what) {
  check_code(status, CUBLAS_STATUS_ALLOC_FAILED, what);
}
void check(cufftResult status, const char* what) { check_code(status, CUFFT_ALLOC_FAILED, what); }
void check(cusolverStatus_t status, const char* what) {
  check_code(status, CUSOLVER_STATUS_ALLOC_FAILED, what);
}

}  // namespace modeweave::detail::cuda
