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
  if (plan.work_bytes != 0) {
    MODEWEAVE_CALL(cufftSetWorkArea, plan.handle,
                   lane(Stream::compute).work_space(plan.work_bytes));
  }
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

void NvidiaDriver::svd(Stream stream, const FactorCall& call, Vectors vectors, void* values,
                       void* u, void* v) {
  Lane& on = lane(stream);
  const cusolverEigMode_t job =
      vectors == Vectors::none ? CUSOLVER_EIG_MODE_NOVECTOR : CUSOLVER_EIG_MODE_VECTOR;
  const int m = blas_int(call.rows);
  const int n = blas_int(call.cols);
  const int count = blas_int(call.count);
  const int economy = vectors == Vectors::full ? 0 : 1;
  auto* const solver = on.solver();
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    auto* const a = static_cast<Entry*>(call.a);
    auto* const s = static_cast<Real*>(values);
    auto* const left = static_cast<Entry*>(u);
    auto* const right = static_cast<Entry*>(v);
    int size = 0;
    const auto work = [&] { return static_cast<Entry*>(on.work_space(sizeof(Entry) * size)); };
    if (count == 1) {
      MODEWEAVE_BY_TYPE(cusolverDn, gesvdj_bufferSize, solver, job, economy, m, n, a, m, s, left, m,
                        right, n, &size, on.jacobi);
      MODEWEAVE_BY_TYPE(cusolverDn, gesvdj, solver, job, economy, m, n, a, m, s, left, m, right, n,
                        work(), size, call.info, on.jacobi);
    } else {
      MODEWEAVE_BY_TYPE(cusolverDn, gesvdjBatched_bufferSize, solver, job, m, n, a, m, s, left, m,
                        right, n, &size, on.jacobi, count);
      MODEWEAVE_BY_TYPE(cusolverDn, gesvdjBatched, solver, job, m, n, a, m, s, left, m, right, n,
                        work(), size, call.info, on.jacobi, count);
    }
  });
}

void NvidiaDriver::qr(Stream stream, const FactorCall& call, std::size_t q_cols, void* q) {
  Lane& on = lane(stream);
  const int m = blas_int(call.rows);
  const int n = blas_int(call.cols);
  const int wanted = blas_int(q_cols);
  const int reflectors = std::min(m, n);
  auto* const solver = on.solver();
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    auto* const a = static_cast<Entry*>(call.a);
    auto* const basis = static_cast<Entry*>(q);
    int factor_size = 0;
    int form_size = 0;
    MODEWEAVE_BY_TYPE(cusolverDn, geqrf_bufferSize, solver, m, n, a, m, &factor_size);
    MODEWEAVE_BY_KIND(cusolverDn, orgqr_bufferSize, ungqr_bufferSize, solver, m, wanted, reflectors,
                      basis, m, a, &form_size);
    const int size = std::max(factor_size, form_size);
    const std::size_t tau_room = round_up(call.cols, 64);
    auto* const tau = static_cast<Entry*>(on.work_space(sizeof(Entry) * (tau_room + size)));
    MODEWEAVE_BY_TYPE(cusolverDn, geqrf, solver, m, n, a, m, tau, tau + tau_room, size, call.info);
    copy(stream, q, a, sizeof(Entry) * call.rows * reflectors);
    MODEWEAVE_BY_KIND(cusolverDn, orgqr, ungqr, solver, m, wanted, reflectors, basis, m, tau,
                      tau + tau_room, size, call.info + 1);
  });
}

void NvidiaDriver::invert(Stream stream, const FactorCall& call, void* inverse) {
  Lane& on = lane(stream);
  const int n = blas_int(call.rows);
  auto* const solver = on.solver();
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    auto* const a = static_cast<Entry*>(call.a);
    int size = 0;
    MODEWEAVE_BY_TYPE(cusolverDn, getrf_bufferSize, solver, n, n, a, n, &size);
    auto* const work = static_cast<Entry*>(on.work_space(sizeof(Entry) * (size + call.rows)));
    auto* const pivots = reinterpret_cast<int*>(work + size);
    MODEWEAVE_BY_TYPE(cusolverDn, getrf, solver, n, n, a, n, work, pivots, call.info);
    MODEWEAVE_BY_TYPE(cusolverDn, getrs, solver, CUBLAS_OP_N, n, n, a, n, pivots,
                      static_cast<Entry*>(inverse), n, call.info + 1);
  });
}

void NvidiaDriver::invert_batch(Stream stream, const FactorCall& call, void* const* pointers) {
  Lane& on = lane(stream);
  const int n = blas_int(call.rows);
  const int count = blas_int(call.count);
  auto* const pivots = static_cast<int*>(on.work_space(sizeof(int) * call.rows * call.count));
  with_entry_type(call.scalar, [&]<class Entry, class Real>() {
    const auto* const list = reinterpret_cast<Entry* const*>(pointers);
    MODEWEAVE_BY_TYPE(cublas, getrfBatched, on.blas(), n, list, n, pivots, call.info, count);
    MODEWEAVE_BY_TYPE(cublas, getriBatched, on.blas(), n, list, n, pivots, list + count, n,
                      call.info + count, count);
  });
}

}  // namespace modeweave::detail::cuda
