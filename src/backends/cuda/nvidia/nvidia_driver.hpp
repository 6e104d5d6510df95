// The Driver for a real GPU. Each group of its methods has a file of its own.
#pragma once

#include <array>
#include <list>

#include "backends/cuda/driver.hpp"
#include "backends/cuda/nvidia/libraries.hpp"

namespace modeweave::detail::cuda {

// In launch.cu.
cudaError_t launch_kernel(cudaStream_t stream, const Kernel& kernel);

// There is one for each card, and it is never destroyed.
class NvidiaDriver final : public Driver {
 public:
  // A stream, and what its library calls need, each made on first use.
  struct Lane {
    cudaStream_t stream = nullptr;
    cublasHandle_t blas_handle = nullptr;
    cusolverDnHandle_t solver_handle = nullptr;
    gesvdjInfo_t jacobi = nullptr;

    cublasHandle_t blas();
    cusolverDnHandle_t solver();
  };

  explicit NvidiaDriver(int number);

  // runtime.cpp
  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::shared_ptr<void> enter() override;
  [[nodiscard]] std::size_t free_bytes() override;
  void* allocate(Memory kind, std::size_t bytes) override;
  void release(Memory kind, void* memory) noexcept override;
  Event record(Stream stream) override;
  void wait(Stream stream, const Event& event) override;
  void synchronize(const Event& event) override;
  void synchronize() override;
  void copy(Stream stream, void* to, const void* from, std::size_t bytes) override;
  void clear(Stream stream, void* memory, std::size_t bytes) override;
  void launch(Stream stream, const Kernel& kernel) override;

  // routines.cpp
  void fft(const FftCall& call) override;
  void gemm(Stream stream, const GemmCall& call) override;
  std::size_t svd(Stream stream, const FactorCall& call, Vectors vectors, void* values, void* u,
                  void* v) override;
  std::size_t qr(Stream stream, const FactorCall& call, std::size_t q_cols, void* q) override;
  std::size_t invert(Stream stream, const FactorCall& call, void* inverse) override;
  std::size_t invert_batch(Stream stream, const FactorCall& call, void* const* pointers) override;

 private:
  struct Plan {
    cufftType type;
    std::size_t length, count;
    cufftHandle handle;
    std::size_t work_bytes;
  };

  Lane& lane(Stream stream) { return lanes_.at(static_cast<std::size_t>(stream)); }
  const Plan& plan_for(const FftCall& call);

  int card_;
  std::string name_;
  std::array<Lane, kStreams> lanes_;
  std::list<Plan> plans_;  // The most recently used first.
  // The plans share it. Tubes are transformed in small batches, so it stays small.
  std::shared_ptr<void> fft_work_;
  std::size_t fft_work_bytes_ = 0;
};

}  // namespace modeweave::detail::cuda
