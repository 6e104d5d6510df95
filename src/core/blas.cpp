#include "core/blas.hpp"

#include <complex>
#include <mutex>
#include <stdexcept>

#include "core/fortran.hpp"

extern "C" {
void MODEWEAVE_BLAS(sgemm_)(const char*, const char*, const int*, const int*, const int*,
                            const float*, const float*, const int*, const float*, const int*,
                            const float*, float*, const int*, std::size_t, std::size_t);
void MODEWEAVE_BLAS(dgemm_)(const char*, const char*, const int*, const int*, const int*,
                            const double*, const double*, const int*, const double*, const int*,
                            const double*, double*, const int*, std::size_t, std::size_t);
void MODEWEAVE_BLAS(zgemm_)(const char*, const char*, const int*, const int*, const int*,
                            const std::complex<double>*, const std::complex<double>*, const int*,
                            const std::complex<double>*, const int*, const std::complex<double>*,
                            std::complex<double>*, const int*, std::size_t, std::size_t);
void MODEWEAVE_BLAS(dpotrf_)(const char*, const int*, double*, const int*, int*, std::size_t);
void MODEWEAVE_BLAS(dpotri_)(const char*, const int*, double*, const int*, int*, std::size_t);
void MODEWEAVE_BLAS(dsyevd_)(const char*, const char*, const int*, double*, const int*, double*,
                             double*, const int*, int*, const int*, int*, std::size_t, std::size_t);
#ifdef MODEWEAVE_OPENBLAS
int MODEWEAVE_BLAS(openblas_get_num_threads)();
void MODEWEAVE_BLAS(openblas_set_num_threads)(int);
#endif
}

namespace modeweave::detail {
namespace {

// How column-major BLAS reads the transpose of a view.
struct Operand {
  const char* transposition;
  int leading;

  template <class T>
  explicit Operand(MatrixView<T> view) {
    const bool row_major = view.col_stride == 1 && view.row_stride >= std::ptrdiff_t(view.cols);
    transposition = row_major ? "N" : "T";
    leading = blas_int(row_major ? view.row_stride : view.col_stride);
  }
};

void count_serial_scopes([[maybe_unused]] int change) {
#ifdef MODEWEAVE_OPENBLAS
  static std::mutex lock;
  static int scopes = 0;
  static int saved_threads = 1;
  const std::scoped_lock hold(lock);
  if (scopes == 0) {
    saved_threads = MODEWEAVE_BLAS(openblas_get_num_threads)();
    MODEWEAVE_BLAS(openblas_set_num_threads)(1);
  }
  scopes += change;
  if (scopes == 0) MODEWEAVE_BLAS(openblas_set_num_threads)(saved_threads);
#endif
}

}  // namespace

SerialBlas::SerialBlas() { count_serial_scopes(1); }
SerialBlas::~SerialBlas() { count_serial_scopes(-1); }

template <class T>
void multiply(MatrixView<T> a, MatrixView<T> b, T* c, std::size_t c_stride, T scale, T keep) {
  const Operand left(b);
  const Operand right(a);
  const int m = blas_int(b.cols);
  const int n = blas_int(a.rows);
  const int k = blas_int(a.cols);
  const int ldc = blas_int(c_stride);

  const auto call = [&](auto gemm) {
    gemm(left.transposition, right.transposition, &m, &n, &k, &scale, b.data, &left.leading, a.data,
         &right.leading, &keep, c, &ldc, 1, 1);
  };
  if constexpr (std::is_same_v<T, float>) {
    call(MODEWEAVE_BLAS(sgemm_));
  } else if constexpr (std::is_same_v<T, double>) {
    call(MODEWEAVE_BLAS(dgemm_));
  } else {
    call(MODEWEAVE_BLAS(zgemm_));
  }
}

template void multiply(MatrixView<float>, MatrixView<float>, float*, std::size_t, float, float);
template void multiply(MatrixView<double>, MatrixView<double>, double*, std::size_t, double,
                       double);

template void multiply(MatrixView<std::complex<double>>, MatrixView<std::complex<double>>,
                       std::complex<double>*, std::size_t, std::complex<double>,
                       std::complex<double>);

bool invert_positive_definite(Matrix<double>& a) {
  const int n = blas_int(a.rows());
  int info = 0;
  MODEWEAVE_BLAS(dpotrf_)("L", &n, a.data(), &n, &info, 1);
  if (info == 0) MODEWEAVE_BLAS(dpotri_)("L", &n, a.data(), &n, &info, 1);
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t j = 0; j < i; ++j) a(i, j) = a(j, i);
  }
  return info == 0;
}

std::vector<double> diagonalize(Matrix<double>& a) {
  const int n = blas_int(a.rows());
  // LAPACK's least, and room for its usual block size.
  const int work_size = blas_int(2 * a.rows() * (a.rows() + 36) + 1);
  const int integer_size = 5 * n + 3;
  std::vector<double> values(a.rows());
  Buffer<double> work(static_cast<std::size_t>(work_size));
  Buffer<int> integers(static_cast<std::size_t>(integer_size));
  int info = 0;
  MODEWEAVE_BLAS(dsyevd_)("V", "L", &n, a.data(), &n, values.data(), work.data(), &work_size,
                          integers.data(), &integer_size, &info, 1, 1);
  if (info != 0) throw std::runtime_error(concat("LAPACK's dsyevd failed with code ", info));
  return values;
}

}  // namespace modeweave::detail
