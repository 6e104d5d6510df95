// cuFFT, cuBLAS and cuSOLVER by their definitions, with their documented limits and side effects.
#include <algorithm>
#include <cstring>
#include <numbers>

#include "core/blas.hpp"
#include "emulated_driver.hpp"

namespace modeweave::testing {
namespace {

using Complex = std::complex<double>;

// An array of any scalar type.
struct Numbers {
  void* data;
  Scalar scalar;

  [[nodiscard]] Complex get(std::size_t i) const {
    return with_real_type(scalar, [&]<class T>() {
      const T* entry = static_cast<T*>(data) + i * parts_of(scalar);
      return Complex(entry[0], is_complex(scalar) ? entry[1] : 0);
    });
  }
  void set(std::size_t i, Complex value) const {
    with_real_type(scalar, [&]<class T>() {
      T* entry = static_cast<T*>(data) + i * parts_of(scalar);
      entry[0] = static_cast<T>(value.real());
      if (is_complex(scalar)) entry[1] = static_cast<T>(value.imag());
    });
  }
  [[nodiscard]] std::vector<Complex> read(std::size_t first, std::size_t count) const {
    std::vector<Complex> values;
    for (std::size_t i = 0; i < count; ++i) values.push_back(get(first + i));
    return values;
  }
  void write(std::size_t first, const std::vector<Complex>& values) const {
    for (std::size_t i = 0; i < values.size(); ++i) set(first + i, values[i]);
  }
};

std::size_t matrix_bytes(const FactorCall& call) {
  return call.count * call.rows * call.cols * size_of(call.scalar);
}

bool is_finite(const std::vector<Complex>& values) {
  return std::ranges::all_of(values, [](Complex x) { return std::isfinite(std::abs(x)); });
}

// Returns the info code.
int invert_one(const FactorCall& call, void* matrix, void* inverse) {
  std::vector<Complex> a = Numbers{matrix, call.scalar}.read(0, call.rows * call.rows);
  std::vector<Complex> result(a.size());
  const SerialBlas serial;
  const bool regular = lapack_invert(call.rows, a.data(), result.data());
  Numbers{inverse, call.scalar}.write(0, result);
  std::memset(matrix, 0xFF, a.size() * size_of(call.scalar));
  return regular ? 0 : 1;
}

// The sums are of the real type T, and round as cuBLAS's do.
template <class T>
void multiply_in(const GemmCall& call) {
  const auto dense = [&](const Matrices& x, std::size_t k, std::size_t rows, std::size_t cols) {
    Matrix<T> parts(2 * rows, cols);  // The real parts, above the imaginary ones.
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < cols; ++j) {
        const std::size_t at = x.adjoint ? i * x.leading + j : j * x.leading + i;
        const Complex entry = Numbers{x.data, call.scalar}.get(k * x.stride + at);
        parts(i, j) = static_cast<T>(entry.real());
        parts(rows + i, j) = static_cast<T>(x.adjoint ? -entry.imag() : entry.imag());
      }
    }
    return parts;
  };
  const SerialBlas serial;
  const Numbers c{call.c.data, call.scalar};
  for (std::size_t k = 0; k < call.count; ++k) {
    const Matrix<T> a = dense(call.a, k, call.rows, call.inner);
    const Matrix<T> b = dense(call.b, k, call.inner, call.cols);
    Matrix<T> by_re(2 * call.rows, call.cols);
    Matrix<T> by_im(2 * call.rows, call.cols);
    multiply(a.view(), {b.data(), call.inner, call.cols}, by_re.data(), call.cols);
    multiply(a.view(), {&b(call.inner, 0), call.inner, call.cols}, by_im.data(), call.cols);
    for (std::size_t i = 0; i < call.rows; ++i) {
      for (std::size_t j = 0; j < call.cols; ++j) {
        const Complex sum(by_re(i, j) - by_im(call.rows + i, j),
                          by_im(i, j) + by_re(call.rows + i, j));
        const std::size_t at = k * call.c.stride + j * call.c.leading + i;
        c.set(at, call.scale * sum + (call.keep != 0 ? call.keep * c.get(at) : 0));
      }
    }
  }
}

}  // namespace

// The callers' sizes are rounded from what CUDA 13's own queries give.
std::size_t EmulatedDriver::factor(Stream stream, const std::string& name, const FactorCall& call,
                                   std::size_t entries, std::vector<Range> ranges,
                                   std::function<void()> work) {
  require(entries <= kMost32, "the work space of " + name + " passes 32 bits");
  ranges.push_back({call.work, entries * size_of(call.scalar), true});
  if (call.work != nullptr) queue(stream, name, std::move(ranges), std::move(work));
  return entries * size_of(call.scalar);
}

void EmulatedDriver::fft(const FftCall& given) {
  const FftCall call = memory_.real(given);
  const std::size_t n = call.length;
  const bool real = !is_complex(call.tubes);
  const std::size_t kept = real ? n / 2 + 1 : n;
  const Numbers tubes{call.inverse ? call.out : call.in, call.tubes};
  const Numbers spectra{call.inverse ? call.in : call.out, complex_of(call.tubes)};
  const std::size_t spectra_bytes = call.count * kept * size_of(spectra.scalar);
  require(call.count * n <= kMost32, "an FFT's batch times its stride passes 32 bits");
  require((reinterpret_cast<std::uintptr_t>(call.in) | reinterpret_cast<std::uintptr_t>(call.out)) %
                  size_of(spectra.scalar) ==
              0,
          "an FFT's data is not aligned as complex numbers");
  queue(Stream::compute, "an FFT",
        {{tubes.data, call.count * n * size_of(call.tubes), call.inverse},
         {spectra.data, spectra_bytes, real || !call.inverse}},
        [=, this] {
          std::vector<Complex> roots;
          for (std::size_t k = 0; k < n; ++k) {
            const double turn = static_cast<double>(k) / static_cast<double>(n);
            roots.push_back(std::polar(1.0, (call.inverse ? 2 : -2) * std::numbers::pi * turn));
          }
          for (std::size_t tube = 0; tube < call.count; ++tube) {
            std::vector<Complex> in =
                call.inverse ? spectra.read(tube * kept, kept) : tubes.read(tube * n, n);
            if (call.inverse && real) {
              require(in[0].imag() == 0 && (n % 2 == 1 || in.back().imag() == 0),
                      "a real tube's first or Nyquist frequency is not real");
              while (in.size() < n) in.push_back(std::conj(in[n - in.size()]));
            }
            std::vector<Complex> out(call.inverse ? n : kept);
            for (std::size_t k = 0; k < out.size(); ++k) {
              for (std::size_t t = 0; t < n; ++t) out[k] += in[t] * roots[k * t % n];
            }
            (call.inverse ? tubes : spectra).write(tube * out.size(), out);
          }
          if (call.inverse && real) std::memset(spectra.data, 0xFF, spectra_bytes);
        });
}

void EmulatedDriver::gemm(Stream stream, const GemmCall& given) {
  const GemmCall call = memory_.real(given);
  const auto range = [&](const Matrices& x, std::size_t rows, std::size_t cols, bool written) {
    if (x.adjoint) std::swap(rows, cols);
    require(x.leading >= rows && x.leading <= kMost32, "a leading dimension is out of range");
    const std::size_t entries = (call.count - 1) * x.stride + (cols - 1) * x.leading + rows;
    return Range{x.data, entries * size_of(call.scalar), written};
  };
  queue(stream, "a product",
        {range(call.a, call.rows, call.inner, false), range(call.b, call.inner, call.cols, false),
         range(call.c, call.rows, call.cols, true)},
        [call] { with_real_type(call.scalar, [&]<class T>() { multiply_in<T>(call); }); });
}

std::size_t EmulatedDriver::svd(Stream stream, const FactorCall& given, Vectors vectors,
                                void* values, void* u, void* v) {
  const FactorCall call = memory_.real(given);
  values = memory_.real(values);
  u = memory_.real(u);
  v = memory_.real(v);
  const std::size_t m = call.rows;
  const std::size_t n = call.cols;
  require(call.count == 1 || (std::max(m, n) <= kBatchedSvdSide && vectors != Vectors::reduced),
          "gesvdjBatched stops at 32 x 32, and has no economy size");
  const std::size_t least = std::min(m, n);
  const bool square = vectors == Vectors::full || call.count > 1;
  const std::size_t u_cols = square ? m : least;
  const std::size_t v_cols = square ? n : least;
  const std::size_t size = call.count * size_of(call.scalar);
  const std::size_t entries =
      call.count > 1 ? 10 * call.count : 3200 + (m > n ? 256 * m : n * n) + m * n + n * n;
  return factor(stream, "an SVD", call, entries,
                {{call.a, matrix_bytes(call), true},
                 {u, m * u_cols * size, true},
                 {v, n * v_cols * size, true},
                 {values, least * size / parts_of(call.scalar), true},
                 {call.info, call.count * sizeof(int), true}},
                [=, this] {
                  const SerialBlas serial;
                  for (std::size_t k = 0; k < call.count; ++k) {
                    std::vector<Complex> a = Numbers{call.a, call.scalar}.read(k * m * n, m * n);
                    call.info[k] = settings_.info;
                    require(is_finite(a), "an SVD was given NaN");
                    if (!is_finite(a)) continue;
                    std::vector<double> found(least);
                    std::vector<Complex> left(m * u_cols);
                    std::vector<Complex> right(n * v_cols);
                    lapack_svd(vectors, m, n, a.data(), found.data(), left.data(), right.data());
                    Numbers{values, real_of(call.scalar)}.write(k * least,
                                                                {found.begin(), found.end()});
                    Numbers{u, call.scalar}.write(k * left.size(), left);
                    for (std::size_t i = 0; i < right.size(); ++i) {
                      Numbers{v, call.scalar}.set(k * right.size() + i,
                                                  std::conj(right[i % n * v_cols + i / n]));
                    }
                  }
                  std::memset(call.a, 0xFF, matrix_bytes(call));
                });
}

std::size_t EmulatedDriver::qr(Stream stream, const FactorCall& given, std::size_t q_cols,
                               void* q) {
  const FactorCall call = memory_.real(given);
  q = memory_.real(q);
  require(call.count == 1 && q_cols <= call.rows && q_cols >= std::min(call.rows, call.cols),
          "a QR's sizes are out of range");
  const std::size_t entries = std::max(
      1024 * (call.cols + 512), call.rows * std::min<std::size_t>(q_cols, 128) + 256 * q_cols);
  return factor(stream, "a QR", call, entries,
                {{call.a, matrix_bytes(call), true},
                 {q, call.rows * q_cols * size_of(call.scalar), true},
                 {call.info, 2 * sizeof(int), true}},
                [=, this] {
                  std::vector<Complex> a =
                      Numbers{call.a, call.scalar}.read(0, call.rows * call.cols);
                  std::vector<Complex> basis(call.rows * q_cols);
                  const SerialBlas serial;
                  lapack_qr(call.rows, call.cols, a.data(), q_cols, basis.data());
                  Numbers{call.a, call.scalar}.write(0, a);
                  Numbers{q, call.scalar}.write(0, basis);
                  call.info[0] = 0;
                  call.info[1] = settings_.info;
                });
}

std::size_t EmulatedDriver::invert(Stream stream, const FactorCall& given, void* inverse) {
  const FactorCall call = memory_.real(given);
  inverse = memory_.real(inverse);
  return factor(
      stream, "an inverse", call, 96 + 4 * call.rows,
      {{call.a, matrix_bytes(call), true},
       {inverse, matrix_bytes(call), true},
       {call.info, 2 * sizeof(int), true}},
      [=, this] {
        for (std::size_t i = 0; i < call.rows * call.rows; ++i) {
          require(Numbers{inverse, call.scalar}.get(i) == Complex(i % (call.rows + 1) == 0 ? 1 : 0),
                  "an inverse does not start as the identity");
        }
        call.info[0] = invert_one(call, call.a, inverse);
        call.info[1] = settings_.info;
      });
}

std::size_t EmulatedDriver::invert_batch(Stream stream, const FactorCall& given,
                                         void* const* pointers) {
  const FactorCall call = memory_.real(given);
  pointers = memory_.real(pointers);
  return factor(stream, "a batch of inverses", call, call.count * call.rows,
                {{call.a, matrix_bytes(call), true},
                 {static_cast<const void*>(pointers), 2 * call.count * sizeof(void*), false},
                 {call.info, 2 * call.count * sizeof(int), true}},
                [=, this] {
                  for (std::size_t k = 0; k < call.count; ++k) {
                    call.info[k] = invert_one(call, memory_.real(pointers[k]),
                                              memory_.real(pointers[call.count + k]));
                    call.info[call.count + k] = settings_.info;
                  }
                });
}

}  // namespace modeweave::testing
