#include "backends/cuda/nvidia/libraries.hpp"

#include <dlfcn.h>

#include <string_view>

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
  const std::string file = text.starts_with("cublas") ? concat("libcublas.so.", CUBLAS_VER_MAJOR)
                           : text.starts_with("cufft")
                               ? concat("libcufft.so.", CUFFT_VER_MAJOR)
                               : concat("libcusolver.so.", CUSOLVER_VER_MAJOR);
  // A copy that PyTorch or CuPy has loaded comes first, and the toolkit that built this last.
  void* library = dlopen(file.c_str(), RTLD_LAZY);
  if (library == nullptr)
    library = dlopen((MODEWEAVE_CUDA_LIBRARIES "/" + file).c_str(), RTLD_LAZY);
  void* const routine = library != nullptr ? dlsym(library, name) : nullptr;
  if (routine == nullptr) {
    throw DeviceError(concat("cannot load ", name, " from ", file,
                             "; put the CUDA toolkit's libraries on ", "LD_LIBRARY_PATH (",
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
