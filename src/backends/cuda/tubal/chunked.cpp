#include "backends/cuda/tubal/chunked.hpp"

#include <algorithm>
#include <cstring>

#include "modeweave/errors.hpp"

namespace modeweave::detail::cuda {
namespace {

struct Range {
  std::size_t first, count;
};

std::byte* bytes_at(const std::shared_ptr<void>& data, std::size_t offset) {
  return static_cast<std::byte*>(data.get()) + offset;
}

std::size_t row_bytes(const Slices& a) { return a.cols * size_of(a.layout.scalar()); }
std::size_t slice_bytes(const Slices& a) { return a.rows * row_bytes(a); }

// The card asks only whether any slice is complex.
SliceLayout part_of(const SliceLayout& layout, Range range) {
  return {layout.precision, range.count, layout.complex_count() == 0 ? range.count : 0};
}

Matrix<double> rows_of(const Matrix<double>& matrix, Range range) {
  Matrix<double> part(range.count, matrix.cols());
  std::copy_n(&matrix(range.first, 0), range.count * matrix.cols(), part.data());
  return part;
}

View rows_of(View a, Range range) {
  a.cells = static_cast<const std::byte*>(a.cells) +
            static_cast<std::ptrdiff_t>(range.first * size_of(a.scalar)) * a.strides[0];
  a.shape[0] = range.count;
  return a;
}

Slices host_slices(const SliceLayout& layout, std::size_t rows, std::size_t cols) {
  return {layout, rows, cols, host_tensor(layout.scalar(), {layout.count, rows, cols}).cells};
}

class ChunkedBackend final : public TubalBackend {
 public:
  explicit ChunkedBackend(std::unique_ptr<ResidentBackend> card) : card_(std::move(card)) {}

  Tensor allocate(Scalar scalar, const Extents& shape) override {
    return host_tensor(scalar, shape);
  }
  Tensor deliver(Tensor a, Device /*device*/) override { return a; }
  void finish() override {}

  Tensor copy(const View& a, Scalar scalar, Mirror mirror) override {
    return by_rows(scalar, a.shape,
                   [&](Range rows) { return card_->copy(rows_of(a, rows), scalar, mirror); });
  }

  Tensor fft(const View& a, bool inverse) override {
    return by_rows(complex_of(a.scalar), a.shape,
                   [&](Range rows) { return card_->fft(rows_of(a, rows), inverse); });
  }

  // It reaches all over the array, which is on the host.
  void take_step(const ConsensusStep& step) override {
    for (std::size_t i = 0; i < step.count; ++i) step.apply(i);
  }

  CellTotals sweep(const CellRule& rule, const RecoveryState& state) override {
    const std::size_t size = size_of(state.data.scalar);
    CellTotals totals{};
    in_chunks(state.data.size(), size, [&](Range cells) {
      const auto send = [&](const Tensor& a) {
        return Tensor{
            session().upload(bytes_at(a.cells, cells.first * size), cells.count * size).memory,
            a.scalar,
            {1, 1, cells.count},
            Device::cuda};
      };
      const RecoveryState part{send(state.data), send(state.low_rank), send(state.dual),
                               send(state.target)};
      totals.add(card_->sweep(rule, part));
      for (const auto member : {&RecoveryState::data, &RecoveryState::low_rank,
                                &RecoveryState::dual, &RecoveryState::target}) {
        session().download(bytes_at((state.*member).cells, cells.first * size),
                           (part.*member).cells.get(), cells.count * size);
      }
    });
    return totals;
  }

  Slices to_slices(const View& a, const Basis& basis) override {
    const Slices result = host_slices(basis.layout, a.shape[0], a.shape[1]);
    in_chunks(result.rows, row_bytes(result) * result.layout.count, [&](Range rows) {
      const Slices band = card_->to_slices(rows_of(a, rows), basis);
      const Slices arrived = host_slices(band.layout, band.rows, band.cols);
      session().download(arrived.data.get(), band.data.get(),
                         band.layout.count * slice_bytes(band));
      for (std::size_t k = 0; k < band.layout.count; ++k) {
        std::memcpy(bytes_at(result.data, (k * result.rows + rows.first) * row_bytes(result)),
                    bytes_at(arrived.data, k * slice_bytes(band)), slice_bytes(band));
      }
    });
    return result;
  }

  Tensor to_tubes(const Slices& a, const Basis& basis) override {
    return by_rows(basis.tubes, {a.rows, a.cols, basis.length}, [&](Range rows) {
      Slices band = host_slices(a.layout, rows.count, a.cols);
      for (std::size_t k = 0; k < a.layout.count; ++k) {
        std::memcpy(bytes_at(band.data, k * slice_bytes(band)),
                    bytes_at(a.data, (k * a.rows + rows.first) * row_bytes(a)), slice_bytes(band));
      }
      band.data = session().upload(band.data.get(), a.layout.count * slice_bytes(band)).memory;
      return card_->to_tubes(band, basis);
    });
  }

  Slices repeat(const SliceLayout& layout, const Matrix<double>& matrix) override {
    return by_slices(host_slices(layout, matrix.rows(), matrix.cols()),
                     [&](Range range) { return card_->repeat(part_of(layout, range), matrix); });
  }

  Slices diagonal(const SliceLayout& layout, const Matrix<double>& values, std::size_t rows,
                  std::size_t cols) override {
    return by_slices(host_slices(layout, rows, cols), [&](Range range) {
      return card_->diagonal(part_of(layout, range), rows_of(values, range), rows, cols);
    });
  }

  Slices scale_columns(const Slices& a, const Matrix<double>& weights) override {
    return by_slices(host_slices(a.layout, a.rows, weights.cols()), [&](Range range) {
      return card_->scale_columns(send(a, range), rows_of(weights, range));
    });
  }

  Slices adjoint(const Slices& a) override {
    return by_slices(host_slices(a.layout, a.cols, a.rows),
                     [&](Range range) { return card_->adjoint(send(a, range)); });
  }

  std::vector<double> norms(const Slices& a, const Slices* less) override {
    std::vector<double> result;
    in_chunks(a.layout.count, slice_bytes(a), [&](Range range) {
      const Slices other = less != nullptr ? send(*less, range) : Slices{};
      const std::vector<double> part =
          card_->norms(send(a, range), less != nullptr ? &other : nullptr);
      result.insert(result.end(), part.begin(), part.end());
    });
    return result;
  }

  Slices multiply(Slices a, const Slices& b, Adjoint adjoint) override {
    const ProductShape shape(a, b, adjoint);
    return by_slices(host_slices(a.layout, shape.rows, shape.cols), [&](Range range) {
      return card_->multiply(send(a, range), send(b, range), adjoint);
    });
  }

  SliceSvd svd(const Slices& a, Vectors vectors) override {
    SliceSvd result{{}, Matrix<double>(a.layout.count, std::min(a.rows, a.cols)), {}};
    if (vectors != Vectors::none) {
      result.u = host_slices(a.layout, a.rows, factor_columns(a, a.rows, vectors == Vectors::full));
      result.v = host_slices(a.layout, a.cols, factor_columns(a, a.cols, vectors == Vectors::full));
    }
    in_chunks(a.layout.count, 2 * slice_bytes(a), [&](Range range) {
      const SliceSvd part = card_->svd(send(a, range), vectors);
      std::copy_n(part.values.data(), range.count * part.values.cols(),
                  &result.values(range.first, 0));
      if (vectors == Vectors::none) return;
      receive(part.u, result.u, range);
      receive(part.v, result.v, range);
    });
    return result;
  }

  SliceQr qr(const Slices& a, bool full) override {
    const std::size_t width = factor_columns(a, a.rows, full);
    const Slices r = host_slices(a.layout, width, a.cols);
    const Slices q = by_slices(host_slices(a.layout, a.rows, width), [&](Range range) {
      const SliceQr part = card_->qr(send(a, range), full);
      receive(part.r, r, range);
      return part.q;
    });
    return {q, r};
  }

  std::optional<Slices> invert(const Slices& a) override {
    Slices result = host_slices(a.layout, a.rows, a.cols);
    bool regular = true;
    in_chunks(a.layout.count, slice_bytes(a), [&](Range range) {
      const std::optional<Slices> part = regular ? card_->invert(send(a, range)) : std::nullopt;
      regular = part.has_value();
      if (part) receive(*part, result, range);
    });
    if (!regular) return std::nullopt;
    return result;
  }

 private:
  Session& session() { return card_->session(); }

  // The first size is a guess, and halves while the card runs out of memory. So `body` must make
  // all its allocations before it changes anything that it also reads.
  void in_chunks(std::size_t total, std::size_t item_bytes,
                 const std::function<void(Range)>& body) {
    constexpr double kCopies = 5;
    std::size_t size = total;
    while (size > 1 &&
           !session().pool().has_room_for(kCopies * static_cast<double>(size * item_bytes))) {
      size = ceil_div(size, 2);
    }
    for (std::size_t first = 0; first < total;) {
      try {
        body({first, std::min(size, total - first)});
        first += size;
      } catch (const MemoryError&) {
        if (size == 1) throw;
        size = ceil_div(size, 2);
        session().finish();
      }
    }
  }

  Tensor by_rows(Scalar scalar, const Extents& shape, const std::function<Tensor(Range)>& make) {
    Tensor result = host_tensor(scalar, shape);
    const std::size_t bytes = shape[1] * shape[2] * size_of(scalar);
    in_chunks(shape[0], bytes, [&](Range rows) {
      session().download(bytes_at(result.cells, rows.first * bytes), make(rows).cells.get(),
                         rows.count * bytes);
    });
    return result;
  }

  Slices by_slices(Slices result, const std::function<Slices(Range)>& make) {
    in_chunks(result.layout.count, slice_bytes(result),
              [&](Range range) { receive(make(range), result, range); });
    return result;
  }

  Slices send(const Slices& a, Range range) {
    const DeviceArray part = session().upload(bytes_at(a.data, range.first * slice_bytes(a)),
                                              range.count * slice_bytes(a));
    return {part_of(a.layout, range), a.rows, a.cols, part.memory};
  }

  void receive(const Slices& part, const Slices& whole, Range range) {
    session().download(bytes_at(whole.data, range.first * slice_bytes(whole)), part.data.get(),
                       range.count * slice_bytes(whole));
  }

  std::unique_ptr<ResidentBackend> card_;
};

}  // namespace

std::unique_ptr<TubalBackend> make_chunked_backend(std::unique_ptr<ResidentBackend> card) {
  return std::make_unique<ChunkedBackend>(std::move(card));
}

}  // namespace modeweave::detail::cuda
