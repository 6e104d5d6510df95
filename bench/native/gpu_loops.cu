// The plain GPU baseline: synchronous copies from ordinary memory, all the slices with no use of
// conjugate symmetry, and one library call a slice on one stream. Buffers and plans are made once.
#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

using Complex = cuDoubleComplex;

void check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "the baseline's CUDA call failed with status %d\n", status);
  std::abort();
}

__device__ std::size_t item() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

__global__ void widen(const double* in, Complex* out, std::size_t count) {
  if (item() < count) out[item()] = {in[item()], 0};
}

__global__ void narrow(const Complex* in, double* out, std::size_t count, double scale) {
  if (item() < count) out[item()] = in[item()].x * scale;
}

__global__ void set_diagonal(const double* values, Complex* slice, std::size_t n) {
  if (item() < n) slice[item() * (n + 1)] = {values[item()], 0};
}

unsigned blocks(std::size_t count) { return static_cast<unsigned>((count + 255) / 256); }

// Tensors are n x n x length, with contiguous slices, as the libraries like them.
class Loops {
 public:
  Loops(int n, int length, bool tube_by_tube)
      : n_(n),
        length_(length),
        tube_by_tube_(tube_by_tube),
        slice_(std::size_t(n) * n),
        cells_(slice_ * length) {
    check(cudaMalloc(&real_, cells_ * sizeof(double)));
    for (Complex*& tensor : tensors_) check(cudaMalloc(&tensor, cells_ * sizeof(Complex)));
    check(cufftPlanMany(&plan_, 1, &length, &length, n * n, 1, &length, n * n, 1, CUFFT_Z2Z,
                        tube_by_tube ? 1 : n * n));
    check(cublasCreate(&blas_));
    check(cusolverDnCreate(&solver_));
    check(cusolverDnCreateGesvdjInfo(&jacobi_));
    check(cusolverDnZgesvdj_bufferSize(solver_, CUSOLVER_EIG_MODE_VECTOR, 1, n, n, tensors_[0], n,
                                       real_, tensors_[1], n, tensors_[2], n, &work_size_,
                                       jacobi_));
    check(cudaMalloc(&work_, (work_size_ + 1) * sizeof(Complex)));
  }

  ~Loops() {
    for (Complex* tensor : tensors_) cudaFree(tensor);
    cudaFree(real_);
    cudaFree(work_);
    cufftDestroy(plan_);
    cublasDestroy(blas_);
    cusolverDnDestroy(solver_);
    cusolverDnDestroyGesvdjInfo(jacobi_);
  }

  void product(const double* a, const double* b, double* c) {
    send(a, tensors_[0]);
    send(b, tensors_[1]);
    const Complex one{1, 0};
    const Complex zero{0, 0};
    for (std::size_t at = 0; at < cells_; at += slice_) {
      check(cublasZgemm(blas_, CUBLAS_OP_N, CUBLAS_OP_N, n_, n_, n_, &one, tensors_[1] + at, n_,
                        tensors_[0] + at, n_, &zero, tensors_[2] + at, n_));
    }
    receive(tensors_[2], c);
  }

  void svd(const double* a, double* u, double* s, double* v) {
    send(a, tensors_[0]);
    for (std::size_t at = 0; at < cells_; at += slice_) {
      check(cusolverDnZgesvdj(solver_, CUSOLVER_EIG_MODE_VECTOR, 1, n_, n_, tensors_[0] + at, n_,
                              real_, tensors_[1] + at, n_, tensors_[2] + at, n_, work_, work_size_,
                              reinterpret_cast<int*>(work_ + work_size_), jacobi_));
      check(cudaMemsetAsync(tensors_[0] + at, 0, slice_ * sizeof(Complex)));
      set_diagonal<<<blocks(n_), 256>>>(real_, tensors_[0] + at, n_);
    }
    receive(tensors_[1], u);
    receive(tensors_[0], s);
    receive(tensors_[2], v);
  }

 private:
  void transform(Complex* tensor, int direction) const {
    for (std::size_t tube = 0; tube < (tube_by_tube_ ? slice_ : 1); ++tube) {
      check(cufftExecZ2Z(plan_, tensor + tube, tensor + tube, direction));
    }
  }
  void send(const double* host, Complex* tensor) const {
    check(cudaMemcpy(real_, host, cells_ * sizeof(double), cudaMemcpyHostToDevice));
    widen<<<blocks(cells_), 256>>>(real_, tensor, cells_);
    transform(tensor, CUFFT_FORWARD);
  }
  void receive(Complex* tensor, double* host) const {
    transform(tensor, CUFFT_INVERSE);
    narrow<<<blocks(cells_), 256>>>(tensor, real_, cells_, 1.0 / length_);
    check(cudaMemcpy(host, real_, cells_ * sizeof(double), cudaMemcpyDeviceToHost));
  }

  int n_, length_;
  bool tube_by_tube_;
  std::size_t slice_, cells_;
  double* real_ = nullptr;
  std::array<Complex*, 3> tensors_{};
  Complex* work_ = nullptr;
  int work_size_ = 0;
  cufftHandle plan_ = 0;
  cublasHandle_t blas_ = nullptr;
  cusolverDnHandle_t solver_ = nullptr;
  gesvdjInfo_t jacobi_ = nullptr;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {
void* make_loops(int n, int length, int tube_by_tube) {
  return new Loops(n, length, tube_by_tube != 0);
}
void free_loops(void* loops) { delete static_cast<Loops*>(loops); }
void loop_product(void* loops, const double* a, const double* b, double* c) {
  static_cast<Loops*>(loops)->product(a, b, c);
}
void loop_svd(void* loops, const double* a, double* u, double* s, double* v) {
  static_cast<Loops*>(loops)->svd(a, u, s, v);
}
}
#pragma GCC visibility pop
