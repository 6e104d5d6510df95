// NVIDIA's libraries take a second and a gigabyte of address space to load, and may be missing. So
// each is opened when it is first called. A build with MODEWEAVE_CUDA_LINKED links them instead.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cufftXt.h>
#include <cusolverDn.h>

namespace modeweave::detail::cuda {

// By the name's prefix. Throws DeviceError.
void* find_routine(const char* name);

// Each throws unless the status is success.
void check(cudaError_t status, const char* what);
void check(cublasStatus_t status, const char* what);
void check(cufftResult status, const char* what);
void check(cusolverStatus_t status, const char* what);

}  // namespace modeweave::detail::cuda

#define MODEWEAVE_TEXT(name) #name
#ifdef MODEWEAVE_CUDA_LINKED
#define MODEWEAVE_ROUTINE(name) (&name)
#else
#define MODEWEAVE_ROUTINE(name)                                                \
  ([] {                                                                        \
    static const auto found =                                                  \
        reinterpret_cast<decltype(&name)>(find_routine(MODEWEAVE_TEXT(name))); \
    return found;                                                              \
  }())
#endif
#define MODEWEAVE_CALL(name, ...) check(MODEWEAVE_ROUTINE(name)(__VA_ARGS__), #name)
