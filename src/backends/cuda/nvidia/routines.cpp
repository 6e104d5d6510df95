#include <algorithm>

#include "backends/cuda/nvidia/nvidia_driver.hpp"
#include "core/errors.hpp"
#include "core/fortran.hpp"

// Calls the routine for the type Entry. Some have another name for complex types.
#define MODEWEAVE_BY_KIND(prefix, real, complex, ...)      \
  if constexpr (std::is_same_v<Entry, float>) {            \
    MODEWEAVE_CALL(prefix##S##real, __VA_ARGS__);          \
  } else if constexpr (std::is_same_v<Entry, double>) {    \
    MODEWEAVE_CALL(prefix##D##real, __VA_ARGS__);          \
  } else if constexpr (std::is_same_v<Entry, cuComplex>) { \
    MODEWEAVE_CALL(prefix##C##complex, __VA_ARGS__);       \
  } else {                                                 \
    MODEWEAVE_CALL(prefix##Z##complex, __VA_ARGS__);       \
  }
#define MODEWEAVE_BY_TYPE(prefix, name, ...) MODEWEAVE_BY_KIND(prefix, name, name, __VA_ARGS__)

namespace modeweave::detail::cuda {
namespace {

constexpr std::size_t kKeptPlans = 48;

// Calls body.operator()<Entry, Real>() with NVIDIA's types for a scalar.
template <class Body>
void with_entry_type(Scalar scalar, const Body& body) {
  if (scalar == Scalar::float32) body.template operator()<float, float>();
  if (scalar == Scalar::float64) body.template operator()<double, double>();
  if (scalar == Scalar::complex64) body.template operator()<cuComplex, float>();
  if (scalar == Scalar::complex128) body.template operator()<cuDoubleComplex, double>();
}

// A size that has overflowed comes back negative, with a status of success.
std::size_t work_entries(int size) {
  if (size < 0) refuse("the matrix is too large for NVIDIA's library");
  return round_up(static_cast<std::size_t>(size) + 1, 64);
}

cufftType fft_type(const FftCall& call) {
  const bool single = is_single(call.tubes);
  if (is_complex(call.tubes)) return single ? CUFFT_C2C : CUFFT_Z2Z;
  if (call.inverse) return single ? CUFFT_C2R : CUFFT_Z2D;
  return single ? CUFFT_R2C : CUFFT_D2Z;
}

}  // namespace

const NvidiaDriver::Plan& NvidiaDriver::plan_for(const FftCall& call) {
  Plan wanted{fft_type(call), call.length, call.count, 0, 0};
  const auto kept = std::ranges::find_if(plans_, [&](const Plan& plan) {
    return plan.type == wanted.type && plan.length == wanted.length && plan.count == wanted.count;
  });
  if (kept != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, kept);
    return plans_.front();
  }
  if (plans_.size() == kKeptPlans) {
    synchronize();
    MODEWEAVE_CALL(cufftDestroy, plans_.back().handle);
    plans_.pop_back();
  }
  MODEWEAVE_CALL(cufftCreate, &wanted.handle);
  try {
    auto length = static_cast<long long>(call.length);
    MODEWEAVE_CALL(cufftSetAutoAllocation, wanted.handle, 0);
    MODEWEAVE_CALL(cufftMakePlanMany64, wanted.handle, 1, &length, nullptr, 1, 0, nullptr, 1, 0,
                   wanted.type, static_cast<long long>(call.count), &wanted.work_bytes);
    MODEWEAVE_CALL(cufftSetStream, wanted.handle, lane(Stream::compute).stream);
  } catch (...) {
    MODEWEAVE_ROUTINE(cufftDestroy)(wanted.handle);
    throw;
  }
  return plans_.emplace_front(wanted);
}

void NvidiaDriver::fft(const FftCall& call) {
  const Plan& plan = plan_for(call);
  if (plan.work_bytes > fft_work_bytes_) {
    fft_work_bytes_ = 0;
    fft_work_.reset();
    void* const memory = allocate(Memory::device, plan.work_bytes);
    if (memory == nullptr) throw MemoryError("out of GPU memory, in an FFT");
    fft_work_ = {memory, [this](void* freed) { release(Memory::device, freed); }};
    fft_work_bytes_ = plan.work_bytes;
  }
  if (plan.work_bytes != 0) MODEWEAVE_CALL(cufftSetWorkArea, plan.handle, fft_work_.get());
  MODEWEAVE_CALL(cufftXtExec, plan.handle, call.in, call.out,
                 call.inverse ? CUFFT_INVERSE : CUFFT_FORWARD);
}

void NvidiaDriver::gemm(Stream stream, const GemmCall& call) {
  const auto operation = [](const Matrices& x) { return x.adjoint ? CUBLAS_OP_C : CUBLAS_OP_N; };
  const auto stride = [](const Matrices& x) { return static_cast<long long>(x.stride); };
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    const auto entries = [](const Matrices& x) { return static_cast<Entry*>(x.data); };
    const auto number = [](double value) {
      return std::bit_cast<Entry>(
          Number<Real, sizeof(Entry) != sizeof(Real)>::of(static_cast<Real>(value)));
    };
    const Entry scale = number(call.scale);
    const Entry keep = number(call.keep);
    MODEWEAVE_BY_TYPE(cublas, gemmStridedBatched, lane(stream).blas(), operation(call.a),
                      operation(call.b), blas_int(call.rows), blas_int(call.cols),
                      blas_int(call.inner), &scale, entries(call.a), blas_int(call.a.leading),
                      stride(call.a), entries(call.b), blas_int(call.b.leading), stride(call.b),
                      &keep, entries(call.c), blas_int(call.c.leading), stride(call.c),
                      blas_int(call.count));
  });
}

std::size_t NvidiaDriver::svd(Stream stream, const FactorCall& call, Vectors vectors, void* values,
                              void* u, void* v) {
  Lane& on = lane(stream);
  const cusolverEigMode_t job =
      vectors == Vectors::none ? CUSOLVER_EIG_MODE_NOVECTOR : CUSOLVER_EIG_MODE_VECTOR;
  const int m = blas_int(call.rows);
  const int n = blas_int(call.cols);
  const int count = blas_int(call.count);
  const int economy = vectors == Vectors::full ? 0 : 1;
  auto* const solver = on.solver();
  int size = 0;
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    auto* const a = static_cast<Entry*>(call.a);
    auto* const s = static_cast<Real*>(values);
    auto* const left = static_cast<Entry*>(u);
    auto* const right = static_cast<Entry*>(v);
    auto* const work = static_cast<Entry*>(call.work);
    if (count == 1) {
      MODEWEAVE_BY_TYPE(cusolverDn, gesvdj_bufferSize, solver, job, economy, m, n, a, m, s, left, m,
                        right, n, &size, on.jacobi);
      if (work == nullptr) return;
      MODEWEAVE_BY_TYPE(cusolverDn, gesvdj, solver, job, economy, m, n, a, m, s, left, m, right, n,
                        work, size, call.info, on.jacobi);
    } else {
      MODEWEAVE_BY_TYPE(cusolverDn, gesvdjBatched_bufferSize, solver, job, m, n, a, m, s, left, m,
                        right, n, &size, on.jacobi, count);
      if (work == nullptr) return;
      MODEWEAVE_BY_TYPE(cusolverDn, gesvdjBatched, solver, job, m, n, a, m, s, left, m, right, n,
                        work, size, call.info, on.jacobi, count);
    }
  });
  return work_entries(size) * size_of(call.scalar);
}

std::size_t NvidiaDriver::qr(Stream stream, const FactorCall& call, std::size_t q_cols, void* q) {
  Lane& on = lane(stream);
  const int m = blas_int(call.rows);
  const int n = blas_int(call.cols);
  const int wanted = blas_int(q_cols);
  const int reflectors = std::min(m, n);
  const std::size_t tau_room = round_up(call.cols, 64);
  int size = 0;
  auto* const solver = on.solver();
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    auto* const a = static_cast<Entry*>(call.a);
    auto* const basis = static_cast<Entry*>(q);
    int factor_size = 0;
    int form_size = 0;
    MODEWEAVE_BY_TYPE(cusolverDn, geqrf_bufferSize, solver, m, n, a, m, &factor_size);
    MODEWEAVE_BY_KIND(cusolverDn, orgqr_bufferSize, ungqr_bufferSize, solver, m, wanted, reflectors,
                      basis, m, a, &form_size);
    size = form_size < 0 ? form_size : std::max(factor_size, form_size);
    auto* const tau = static_cast<Entry*>(call.work);
    if (tau == nullptr) return;
    MODEWEAVE_BY_TYPE(cusolverDn, geqrf, solver, m, n, a, m, tau, tau + tau_room, size, call.info);
    copy(stream, q, a, sizeof(Entry) * call.rows * reflectors);
    MODEWEAVE_BY_KIND(cusolverDn, orgqr, ungqr, solver, m, wanted, reflectors, basis, m, tau,
                      tau + tau_room, size, call.info + 1);
  });
  return (tau_room + work_entries(size)) * size_of(call.scalar);
}

std::size_t NvidiaDriver::invert(Stream stream, const FactorCall& call, void* inverse) {
  Lane& on = lane(stream);
  const int n = blas_int(call.rows);
  int size = 0;
  auto* const solver = on.solver();
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    auto* const a = static_cast<Entry*>(call.a);
    MODEWEAVE_BY_TYPE(cusolverDn, getrf_bufferSize, solver, n, n, a, n, &size);
    auto* const work = static_cast<Entry*>(call.work);
    if (work == nullptr) return;
    auto* const pivots = reinterpret_cast<int*>(work + size);
    MODEWEAVE_BY_TYPE(cusolverDn, getrf, solver, n, n, a, n, work, pivots, call.info);
    MODEWEAVE_BY_TYPE(cusolverDn, getrs, solver, CUBLAS_OP_N, n, n, a, n, pivots,
                      static_cast<Entry*>(inverse), n, call.info + 1);
  });
  return (work_entries(size) + call.rows) * size_of(call.scalar);
}

std::size_t NvidiaDriver::invert_batch(Stream stream, const FactorCall& call,
                                       void* const* pointers) {
  Lane& on = lane(stream);
  const int n = blas_int(call.rows);
  const int count = blas_int(call.count);
  auto* const pivots = static_cast<int*>(call.work);
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    if (pivots == nullptr) return;
    const auto* const list = reinterpret_cast<Entry* const*>(pointers);
    MODEWEAVE_BY_TYPE(cublas, getrfBatched, on.blas(), n, list, n, pivots, call.info, count);
    MODEWEAVE_BY_TYPE(cublas, getriBatched, on.blas(), n, list, n, pivots, list + count, n,
                      call.info + count, count);
  });
  return sizeof(int) * call.rows * call.count;
}

}  // namespace modeweave::detail::cuda
