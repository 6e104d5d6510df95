// Between tubes and slices. Tubes go in chunks that stay in the L2 cache from their transform to
// their change of layout. That also keeps cuFFT's sizes within 32 bits, and gives its inverse a
// copy to destroy.
#include "backends/cuda/tubal/resident.hpp"

namespace modeweave::detail::cuda {
namespace {

using Signed = std::ptrdiff_t;

// Even, so that each chunk of real tubes begins on a complex number's boundary.
std::size_t chunk_tubes(std::size_t tubes, std::size_t length, Scalar scalar) {
  constexpr std::size_t kChunkBytes = 16 << 20;
  const std::size_t most = std::max<std::size_t>(1, kChunkBytes / (length * size_of(scalar)));
  return std::min(tubes, round_up(ceil_div(tubes, ceil_div(tubes, most)), 32 <= most ? 32 : 2));
}

// A chunk of contiguous tubes, one a row.
struct Tubes {
  void* data;
  Scalar scalar;
  std::size_t length;

  [[nodiscard]] Strided from(std::size_t cell, Signed step = 1) const {
    return {static_cast<std::byte*>(data) + cell * size_of(scalar), 0, static_cast<Signed>(length),
            step, !is_complex(scalar)};
  }
};

// One direction of one transform, between contiguous tubes and contiguous spectra.
class TubeTransformer {
 public:
  TubeTransformer(Session& session, const Basis& basis, bool inverse, std::size_t tubes)
      : session_(session),
        basis_(basis),
        inverse_(inverse),
        spectrum_(basis.kind == Basis::Kind::fft || basis.kind == Basis::Kind::dct
                      ? complex_of(basis.tubes)
                      : basis.layout.scalar()),
        chunk_(chunk_tubes(tubes, basis.length, basis.tubes)),
        spectra_(session.allocate(chunk_ * basis.layout.count, spectrum_)) {
    if (basis.kind == Basis::Kind::dct ||
        (basis.kind == Basis::Kind::matrix && spectrum_ != basis.tubes)) {
      widened_ = session.allocate(chunk_ * basis.length, spectrum_);
    }
    if (basis.kind == Basis::Kind::matrix) upload_matrix();
  }

  // Fills `tubes` from `slices` if inverse, and otherwise `slices` from `tubes`.
  void run(void* tubes, const Slices& slices) {
    const std::size_t total = slices.rows * slices.cols;
    const SliceLayout& layout = slices.layout;
    for (std::size_t first = 0; first < total; first += chunk_) {
      const std::size_t count = std::min(chunk_, total - first);
      const Tubes chunk{
          static_cast<std::byte*>(tubes) + first * basis_.length * size_of(basis_.tubes),
          basis_.tubes, basis_.length};
      const Tubes spectra = basis_.kind == Basis::Kind::identity
                                ? chunk
                                : Tubes{spectra_.get(), spectrum_, layout.count};
      const Strided across{DeviceArray{slices.data}.at(first, layout.scalar()), 0, 1,
                           static_cast<Signed>(total), !is_complex(layout.scalar())};
      const bool unscaled = inverse_ && basis_.kind == Basis::Kind::fft;
      if (!inverse_) transform(chunk, count);
      session_.launch(Rearrange{.scalar = spectrum_,
                                .batches = 1,
                                .rows = count,
                                .cols = layout.count,
                                .in = inverse_ ? across : spectra.from(0),
                                .out = inverse_ ? spectra.from(0) : across,
                                .scale = unscaled ? 1 / static_cast<double>(basis_.length) : 1,
                                .real_before = layout.leading_real,
                                .real_from = layout.count - layout.trailing_real,
                                .not_finite = inverse_ ? nullptr : session_.not_finite()});
      if (inverse_) transform(chunk, count);
    }
  }

 private:
  // Column-major, which is the transpose of how the basis holds it.
  void upload_matrix() {
    const MatrixView<std::complex<double>> matrix =
        (inverse_ ? basis_.backward : basis_.forward).view();
    with_real_type(spectrum_, [&]<class T>() {
      std::vector<T> numbers;
      for (std::size_t col = 0; col < matrix.cols; ++col) {
        for (std::size_t row = 0; row < matrix.rows; ++row) {
          numbers.push_back(static_cast<T>(matrix(row, col).real()));
          if (is_complex(spectrum_)) numbers.push_back(static_cast<T>(matrix(row, col).imag()));
        }
      }
      matrix_ = session_.upload(numbers.data(), numbers.size() * sizeof(T));
    });
  }

  void transform(const Tubes& tubes, std::size_t count) {
    if (basis_.kind == Basis::Kind::identity) return;
    const Tubes ready = widened_.memory ? Tubes{widened_.get(), spectrum_, tubes.length} : tubes;
    if (widened_.memory && !inverse_) exchange(tubes, ready, count);
    void* const in = inverse_ ? spectra_.get() : ready.data;
    void* const out = inverse_ ? ready.data : spectra_.get();
    if (basis_.kind == Basis::Kind::matrix) {
      const std::size_t rows = inverse_ ? tubes.length : basis_.layout.count;
      const std::size_t inner = inverse_ ? basis_.layout.count : tubes.length;
      session_.driver().gemm(
          Stream::compute,
          {spectrum_, 1, rows, inner, count, {matrix_.get(), rows}, {in, inner}, {out, rows}});
    } else {
      const bool dct = basis_.kind == Basis::Kind::dct;
      const DctTwiddle twiddle{{},           spectrum_,      count * tubes.length,
                               tubes.length, spectra_.get(), inverse_};
      if (dct && inverse_) session_.launch(twiddle);
      session_.driver().fft({ready.scalar, inverse_, tubes.length, count, in, out});
      if (dct && !inverse_) session_.launch(twiddle);
    }
    if (widened_.memory && inverse_) exchange(tubes, ready, count);
  }

  // Between the tubes and their complex copy, in the order that the transform takes their cells.
  void exchange(const Tubes& tubes, const Tubes& wide, std::size_t count) {
    const auto move = [&](std::size_t cells, Strided narrow, Strided copy) {
      if (inverse_) std::swap(narrow, copy);
      session_.launch(Rearrange{spectrum_, 1, count, cells, narrow, copy});
    };
    const std::size_t n = tubes.length;
    if (basis_.kind != Basis::Kind::dct) return move(n, tubes.from(0), wide.from(0));
    move(n - n / 2, tubes.from(0, 2), wide.from(0));
    move(n / 2, tubes.from(1, 2), wide.from(n - 1, -1));
  }

  Session& session_;
  const Basis& basis_;
  bool inverse_;
  Scalar spectrum_;
  std::size_t chunk_;
  DeviceArray spectra_, widened_, matrix_;
};

}  // namespace

Slices ResidentBackend::to_slices(const View& a, const Basis& basis) {
  const Held tubes = packed(a, basis.tubes);
  const Slices result = new_slices(basis.layout, a.shape[0], a.shape[1]);
  TubeTransformer(session_, basis, false, a.shape[0] * a.shape[1])
      .run(const_cast<void*>(tubes.view.cells), result);
  return result;
}

Tensor ResidentBackend::to_tubes(const Slices& a, const Basis& basis) {
  const Tensor result = allocate(basis.tubes, {a.rows, a.cols, basis.length});
  TubeTransformer(session_, basis, true, a.rows * a.cols).run(result.cells.get(), a);
  ready_[result.cells] = session_.driver().record(Stream::compute);
  return result;
}

Tensor ResidentBackend::fft(const View& a, bool inverse) {
  const Held tubes = packed(a, a.scalar);
  const Tensor result = allocate(complex_of(a.scalar), a.shape);
  const std::size_t n = a.shape[2];
  const std::size_t total = a.shape[0] * a.shape[1];
  const bool real = !is_complex(a.scalar);
  const std::size_t kept = real ? n / 2 + 1 : n;
  const std::size_t chunk = chunk_tubes(total, n, a.scalar);
  const DeviceArray spectra = session_.allocate(chunk * kept, result.scalar);
  for (std::size_t first = 0; first < total; first += chunk) {
    const std::size_t count = std::min(chunk, total - first);
    auto* const in = static_cast<std::byte*>(const_cast<void*>(tubes.view.cells));
    session_.driver().fft(
        {a.scalar, inverse && !real, n, count, in + first * n * size_of(a.scalar), spectra.get()});
    // A real tube's inverse transform is the conjugate of its forward one.
    const Tubes half{spectra.get(), result.scalar, kept};
    const Tubes whole{DeviceArray{result.cells}.at(first * n, result.scalar), result.scalar, n};
    Rearrange move{result.scalar, 1, count, kept, half.from(0), whole.from(0), inverse && real};
    move.scale = inverse ? 1 / static_cast<double>(n) : 1;
    move.not_finite = session_.not_finite();
    session_.launch(move);
    move.cols = n - kept;
    move.in = half.from(1);
    move.out = whole.from(n - 1, -1);
    move.conjugate = !move.conjugate;
    session_.launch(move);
  }
  return result;
}

}  // namespace modeweave::detail::cuda
