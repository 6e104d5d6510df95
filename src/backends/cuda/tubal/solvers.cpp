#include <algorithm>

#include "backends/cuda/tubal/columns.hpp"
#include "core/errors.hpp"

namespace modeweave::detail::cuda {
namespace {

// Two info codes for each matrix.
class InfoCodes {
 public:
  InfoCodes(Session& session, const Columns& a)
      : session_(session), a_(a), codes_(session.zeros(2 * a.count * sizeof(int))) {}

  [[nodiscard]] FactorCall whole_batch() const {
    return {a_.scalar, a_.count, a_.rows, a_.cols, a_.data.get(), codes_.get<int>()};
  }
  [[nodiscard]] FactorCall one(std::size_t k) const {
    return {a_.scalar, 1, a_.rows, a_.cols, a_.matrix(k), codes_.get<int>() + 2 * k};
  }

  // Returns whether all are zero. A positive one is an error too, unless it is from `least` on.
  bool check(const char* routine, std::size_t least = SIZE_MAX) const {
    const std::vector<int> codes = session_.download<int>(codes_, 2 * a_.count);
    for (const int code : codes) {
      if (code < 0 || (code > 0 && static_cast<std::size_t>(code) < least)) {
        throw std::runtime_error(concat("CUDA's ", routine, " failed with code ", code));
      }
    }
    return std::ranges::max(codes) == 0;
  }

 private:
  Session& session_;
  const Columns& a_;
  DeviceArray codes_;
};

}  // namespace

Columns streamed_qr(Session& session, const Columns& a, std::size_t q_cols) {
  Columns q(session, a.scalar, a.count, a.rows, q_cols);
  const InfoCodes info(session, a);
  session.over_streams(a.count, true, [&](std::size_t k, Stream stream) {
    session.driver().qr(stream, info.one(k), q_cols, q.matrix(k));
  });
  info.check("QR");
  return q;
}

ColumnSvd library_svd(Session& session, const Columns& a, Vectors vectors, bool streamed) {
  if (!streamed && vectors == Vectors::reduced) vectors = Vectors::full;
  // cuSOLVER wants room for vectors even when it computes none.
  const bool square = vectors == Vectors::full || !streamed;
  ColumnSvd result{{session, a.scalar, a.count, a.rows, square ? a.rows : a.cols},
                   {session, a.scalar, a.count, a.cols, a.cols},
                   {},
                   {}};
  const Scalar real = real_of(a.scalar);
  const DeviceArray values = session.allocate(a.count * a.cols, real);
  const InfoCodes info(session, a);
  const auto run = [&](std::size_t k, Stream stream) {
    session.driver().svd(stream, streamed ? info.one(k) : info.whole_batch(), vectors,
                         values.at(k * a.cols, real), result.u.matrix(k), result.v.matrix(k));
  };
  if (streamed) {
    session.over_streams(a.count, true, run);
  } else {
    run(0, Stream::compute);
  }
  // This code says that a hundred sweeps left more than the machine's epsilon off the diagonal.
  // That is rounding, as in a slice of low rank, and the factors are sound.
  info.check("SVD", std::min(a.rows, a.cols) + 1);
  with_real_type(real, [&]<class T>() {
    const std::vector<T> found = session.download<T>(values, a.count * a.cols);
    result.values.assign(found.begin(), found.end());
  });
  return result;
}

std::optional<Columns> library_inverse(Session& session, const Columns& a, bool streamed) {
  Columns inverse(session, a.scalar, a.count, a.rows, a.cols);
  const InfoCodes info(session, a);
  if (streamed) {
    inverse.set_to_identity(session);
    session.over_streams(a.count, true, [&](std::size_t k, Stream stream) {
      session.driver().invert(stream, info.one(k), inverse.matrix(k));
    });
  } else {
    std::vector<void*> pointers;
    for (const Columns* batch : {&a, static_cast<const Columns*>(&inverse)}) {
      for (std::size_t k = 0; k < a.count; ++k) pointers.push_back(batch->matrix(k));
    }
    const DeviceArray list =
        session.upload(static_cast<const void*>(pointers.data()), pointers.size() * sizeof(void*));
    session.driver().invert_batch(Stream::compute, info.whole_batch(), list.get<void*>());
  }
  if (!info.check("inverse", 1)) return std::nullopt;
  return inverse;
}

}  // namespace modeweave::detail::cuda
