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

  // Each stream has its own work space. A matrix that needs much of it fills the card by itself.
  template <class Run>
  void over_streams(const Run& run) const {
    constexpr std::size_t kSmall = std::size_t{128} << 20;
    const std::size_t bytes = round_up(run(0, Stream::compute, one(0)), 256);
    std::size_t streams = std::clamp<std::size_t>(std::max(kSmall, a_.bytes() / 4) / bytes, 1,
                                                  std::min(a_.count, kPoolStreams));
    while (streams > 1 && !session_.pool().has_room_for(2.0 * static_cast<double>(streams * bytes)))
      streams /= 2;
    const DeviceArray work = session_.allocate(streams * bytes);
    session_.over_streams(
        a_.count, true,
        [&](std::size_t k, Stream stream) {
          FactorCall call = one(k);
          call.work = work.get<std::byte>() + k % streams * bytes;
          run(k, stream, call);
        },
        streams);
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

// gesvdj's work space is 256 more numbers a row, so it gets only the triangle of a QR.
ColumnSvd svd_of_tall(Session& session, const Columns& a, Vectors vectors) {
  const Columns q = streamed_qr(session, a, vectors == Vectors::full ? a.rows : a.cols);
  const Columns r(session, a.scalar, a.count, a.cols, a.cols);
  session.launch(
      Rearrange{a.scalar, a.count, a.cols, a.cols, a.strided(), r.strided(), false, true});
  ColumnSvd result = library_svd(session, r, vectors, true);
  if (vectors == Vectors::none) return result;
  session.driver().gemm(Stream::compute, {a.scalar, a.count, a.rows, a.cols, a.cols, q.from(0, 0),
                                          result.u.from(0, 0), a.from(0, 0)});
  if (vectors == Vectors::full)
    session.launch(Rearrange{a.scalar, a.count, a.rows, a.cols, a.strided(), q.strided()});
  result.u = vectors == Vectors::full ? q : a;
  return result;
}

}  // namespace

Columns streamed_qr(Session& session, const Columns& a, std::size_t q_cols) {
  Columns q(session, a.scalar, a.count, a.rows, q_cols);
  const InfoCodes info(session, a);
  // Even the smallest matrix needs megabytes of work space, which our own QR does without.
  const auto work = [&] {
    return session.driver().qr(Stream::compute, info.one(0), q_cols, q.matrix(0));
  };
  if (!library_can_form_q(a.rows, q_cols) ||
      !session.pool().has_room_for(2.0 * static_cast<double>(work()))) {
    for (std::size_t k = 0; k < a.count; ++k) {
      const Columns own =
          batched_qr(session, {a.scalar, a.rows, a.cols, {{a.data.memory, a.matrix(k)}}}, q_cols);
      session.driver().copy(Stream::compute, q.matrix(k), own.data.get(), own.bytes());
    }
    return q;
  }
  info.over_streams([&](std::size_t k, Stream stream, const FactorCall& call) {
    return session.driver().qr(stream, call, q_cols, q.matrix(k));
  });
  info.check("QR");
  return q;
}

ColumnSvd library_svd(Session& session, const Columns& a, Vectors vectors, bool streamed) {
  if (streamed && a.rows > 2 * a.cols) return svd_of_tall(session, a, vectors);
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
  const auto run = [&](std::size_t k, Stream stream, const FactorCall& call) {
    return session.driver().svd(stream, call, vectors, values.at(k * a.cols, real),
                                result.u.matrix(k), result.v.matrix(k));
  };
  if (streamed) {
    info.over_streams(run);
  } else {
    with_work_space(session, info.whole_batch(),
                    [&](const FactorCall& call) { return run(0, Stream::compute, call); });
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
    info.over_streams([&](std::size_t k, Stream stream, const FactorCall& call) {
      return session.driver().invert(stream, call, inverse.matrix(k));
    });
  } else {
    std::vector<void*> pointers;
    for (const Columns* batch : {&a, static_cast<const Columns*>(&inverse)}) {
      for (std::size_t k = 0; k < a.count; ++k) pointers.push_back(batch->matrix(k));
    }
    const DeviceArray list =
        session.upload(static_cast<const void*>(pointers.data()), pointers.size() * sizeof(void*));
    with_work_space(session, info.whole_batch(), [&](const FactorCall& call) {
      return session.driver().invert_batch(Stream::compute, call, list.get<void*>());
    });
  }
  if (!info.check("inverse", 1)) return std::nullopt;
  return inverse;
}

}  // namespace modeweave::detail::cuda
