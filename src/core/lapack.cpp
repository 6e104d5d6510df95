#include "core/lapack.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

#include "core/fortran.hpp"
#include "modeweave/matrix.hpp"

namespace {

using Int = const int*;
using Single = std::complex<float>;
using Double = std::complex<double>;

template <class S, class... RealWork>
using Gesdd = void(const char*, Int, Int, S*, Int, modeweave::detail::RealOf<S>*, S*, Int, S*, Int,
                   S*, Int, RealWork..., int*, int*, std::size_t);
template <class S>
using Geqrf = void(Int, Int, S*, Int, S*, S*, Int, int*);
template <class S>
using Orgqr = void(Int, Int, Int, S*, Int, const S*, S*, Int, int*);
template <class S>
using Gesv = void(Int, Int, S*, Int, int*, S*, Int, int*);

}  // namespace

extern "C" {
void MODEWEAVE_BLAS(dpotrf_)(const char*, Int, double*, Int, int*, std::size_t);
Gesdd<float> MODEWEAVE_BLAS(sgesdd_);
Gesdd<double> MODEWEAVE_BLAS(dgesdd_);
Gesdd<Single, float*> MODEWEAVE_BLAS(cgesdd_);
Gesdd<Double, double*> MODEWEAVE_BLAS(zgesdd_);
Geqrf<float> MODEWEAVE_BLAS(sgeqrf_);
Geqrf<double> MODEWEAVE_BLAS(dgeqrf_);
Geqrf<Single> MODEWEAVE_BLAS(cgeqrf_);
Geqrf<Double> MODEWEAVE_BLAS(zgeqrf_);
Orgqr<float> MODEWEAVE_BLAS(sorgqr_);
Orgqr<double> MODEWEAVE_BLAS(dorgqr_);
Orgqr<Single> MODEWEAVE_BLAS(cungqr_);
Orgqr<Double> MODEWEAVE_BLAS(zungqr_);
Gesv<float> MODEWEAVE_BLAS(sgesv_);
Gesv<double> MODEWEAVE_BLAS(dgesv_);
Gesv<Single> MODEWEAVE_BLAS(cgesv_);
Gesv<Double> MODEWEAVE_BLAS(zgesv_);
}

#define MODEWEAVE_ROUTINE(S, real, complex)                                   \
  std::get<static_cast<std::size_t>(tubal::scalar_of<S>())>(                  \
      std::make_tuple(MODEWEAVE_BLAS(s##real##_), MODEWEAVE_BLAS(d##real##_), \
                      MODEWEAVE_BLAS(c##complex##_), MODEWEAVE_BLAS(z##complex##_)))

namespace modeweave::detail {
namespace {

// Calls routine(work, size, info) to ask for its work space's size, and then with that space.
template <class S, class Routine>
void run_with_work(const char* name, const Routine& routine) {
  S wanted = 0;
  int size = -1;
  int info = 0;
  routine(&wanted, &size, &info);
  // A float may have rounded the size down.
  size = blas_int(static_cast<double>(std::real(wanted)) * (1 + 1e-6) + 1);
  Buffer<S> work(static_cast<std::size_t>(size));
  routine(work.data(), &size, &info);
  if (info != 0) throw std::runtime_error(concat("LAPACK's ", name, " failed with code ", info));
}

}  // namespace

template <class S>
void lapack_svd(Vectors vectors, std::size_t rows, std::size_t cols, S* a, RealOf<S>* values, S* u,
                S* vh) {
  const std::size_t least = std::min(rows, cols);
  const char* job = vectors == Vectors::none ? "N" : vectors == Vectors::full ? "A" : "S";
  const int m = blas_int(rows);
  const int n = blas_int(cols);
  const int vh_rows = vectors == Vectors::full ? n : blas_int(least);
  const std::size_t real_work_size =
      vectors == Vectors::none ? 7 * least : least * (5 * least + 2 * std::max(rows, cols) + 5);
  Buffer<int> integer_work(8 * least);
  Buffer<RealOf<S>> real_work(kIsComplex<S> ? blas_int(real_work_size) : 0);
  run_with_work<S>("gesdd", [&](S* work, Int size, int* info) {
    const auto gesdd = MODEWEAVE_ROUTINE(S, gesdd, gesdd);
    if constexpr (kIsComplex<S>) {
      gesdd(job, &m, &n, a, &m, values, u, &m, vh, &vh_rows, work, size, real_work.data(),
            integer_work.data(), info, 1);
    } else {
      gesdd(job, &m, &n, a, &m, values, u, &m, vh, &vh_rows, work, size, integer_work.data(), info,
            1);
    }
  });
}

template <class S>
void lapack_qr(std::size_t rows, std::size_t cols, S* a, std::size_t q_cols, S* q) {
  const int m = blas_int(rows);
  const int n = blas_int(cols);
  const int wanted = blas_int(q_cols);
  const int reflectors = std::min(m, n);
  Buffer<S> tau(std::min(rows, cols));
  run_with_work<S>("geqrf", [&](S* work, Int size, int* info) {
    MODEWEAVE_ROUTINE(S, geqrf, geqrf)(&m, &n, a, &m, tau.data(), work, size, info);
  });
  std::copy_n(a, rows * tau.size(), q);
  run_with_work<S>("orgqr", [&](S* work, Int size, int* info) {
    MODEWEAVE_ROUTINE(S, orgqr, ungqr)(&m, &wanted, &reflectors, q, &m, tau.data(), work, size,
                                       info);
  });
}

bool lapack_cholesky(std::size_t n, double* a) {
  const int size = blas_int(n);
  int info = 0;
  MODEWEAVE_BLAS(dpotrf_)("L", &size, a, &size, &info, 1);
  return info == 0;
}

template <class S>
bool lapack_invert(std::size_t n, S* a, S* inverse) {
  std::fill_n(inverse, n * n, S{0});
  for (std::size_t i = 0; i < n; ++i) inverse[i * n + i] = 1;
  const int size = blas_int(n);
  Buffer<int> pivots(n);
  int info = 0;
  MODEWEAVE_ROUTINE(S, gesv, gesv)(&size, &size, a, &size, pivots.data(), inverse, &size, &info);
  return info == 0;
}

#define MODEWEAVE_INSTANTIATE(S)                                                       \
  template void lapack_svd(Vectors, std::size_t, std::size_t, S*, RealOf<S>*, S*, S*); \
  template void lapack_qr(std::size_t, std::size_t, S*, std::size_t, S*);              \
  template bool lapack_invert(std::size_t, S*, S*);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
MODEWEAVE_INSTANTIATE(Single)
MODEWEAVE_INSTANTIATE(Double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
