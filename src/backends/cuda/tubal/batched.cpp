// NVIDIA has no batched SVD past 32 x 32 that keeps small singular values, and no batched way to
// form Q. These two do most of their work in batched matrix products.
#include "backends/cuda/tubal/columns.hpp"
#include "core/errors.hpp"

namespace modeweave::detail::cuda {
namespace {

constexpr int kMostSweeps = 60;

// Applies I - V T V^H, or its adjoint, to the target's columns from `col` on.
void apply_panel(Session& session, const Columns& v, const Columns& t, std::size_t first,
                 bool adjoint, const Columns& target, std::size_t col) {
  if (col >= target.cols) return;
  const std::size_t width = std::min<std::size_t>(kPanel, v.cols - first);
  const std::size_t height = v.rows - first;
  const std::size_t cols = target.cols - col;
  const Columns products(session, v.scalar, v.count, kPanel, target.cols);
  const Columns weights(session, v.scalar, v.count, kPanel, target.cols);
  const auto gemm = [&](const GemmCall& call) { session.driver().gemm(Stream::compute, call); };
  gemm({v.scalar, v.count, width, height, cols, v.from(first, first, true), target.from(first, col),
        products.from(0, 0)});
  gemm({v.scalar, v.count, width, width, cols, t.from(0, 0, adjoint), products.from(0, 0),
        weights.from(0, 0)});
  gemm({v.scalar, v.count, height, width, cols, v.from(first, first), weights.from(0, 0),
        target.from(first, col), -1, 1});
}

// Square matrices side by side, each padded with zero columns to whole groups, and half a group of
// zeros at either end. Neighbouring half groups meet and change places, as in an odd-even
// transposition sort, so that every pair meets and a group is always contiguous.
class JacobiColumns {
 public:
  // Starts from the adjoint of each upper triangle of `r`.
  JacobiColumns(Session& session, const Columns& r)
      : session_(session),
        scalar_(r.scalar),
        count_(r.count),
        n_(r.cols),
        padded_(round_up(n_, kGroup)),
        current_(session, scalar_, 1, n_, count_ * padded_ + kGroup) {
    session.driver().clear(Stream::compute, current_.data.get(), current_.bytes());
    const auto n = static_cast<std::ptrdiff_t>(n_);
    session.launch(Rearrange{scalar_,
                             count_,
                             n_,
                             n_,
                             r.strided(),
                             {first_column(), n * static_cast<std::ptrdiff_t>(padded_), n, 1},
                             true,
                             true});
  }

  void orthogonalize(const double* norms) {
    const std::size_t per_slice = padded_ / kGroup;
    Columns next(session_, scalar_, 1, n_, current_.cols);
    session_.driver().clear(Stream::compute, next.data.get(), next.bytes());
    const Columns small(session_, scalar_, count_ * per_slice + 1, kGroup, kGroup);
    const double epsilon = epsilon_of(scalar_);
    const double root = std::sqrt(static_cast<double>(n_));
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      const DeviceArray unsettled = session_.zeros(sizeof(int));
      for (std::size_t round = 0; round < (per_slice == 1 ? 1 : 2 * per_slice); ++round) {
        const bool shifted = round % 2 == 1;
        const std::size_t groups = count_ * per_slice + (shifted ? 1 : 0);
        const auto groups_of = [&](const Columns& all, bool adjoint) {
          return Matrices{all.from(0, shifted ? 0 : kHalfGroup).data, n_, n_ * kGroup, adjoint};
        };
        session_.driver().gemm(Stream::compute,
                               {scalar_, groups, kGroup, n_, kGroup, groups_of(current_, true),
                                groups_of(current_, false), small.from(0, 0)});
        session_.launch(GroupRotations{
            scalar_, groups, per_slice, shifted, per_slice == 1 ? 12U : 1U, small.data.get(), norms,
            4 * epsilon / root, epsilon, (8 + root) * epsilon, unsettled.get<int>()});
        session_.driver().gemm(Stream::compute,
                               {scalar_, groups, n_, kGroup, kGroup, groups_of(current_, false),
                                small.from(0, 0), groups_of(next, false)});
        std::swap(current_, next);
      }
      if (session_.download<int>(unsettled, 1)[0] == 0) return;
    }
    throw std::runtime_error("the batched SVD did not converge; try the streamed scheme");
  }

  Columns sorted(std::vector<double>& norms) {
    const std::size_t columns = count_ * padded_;
    const DeviceArray sizes = session_.allocate(2 * columns, Scalar::float64);
    const DeviceArray sorted_norms = session_.allocate(count_ * n_, Scalar::float64);
    Columns result(session_, scalar_, count_, n_, n_);
    auto* const scales = sizes.get<double>();
    session_.launch(
        SliceSizes{scalar_, columns, n_, first_column(), nullptr, scales, scales + columns});
    session_.launch(SortColumns{scalar_, count_, n_, padded_, first_column(), scales,
                                scales + columns, result.data.get(), sorted_norms.get<double>()});
    norms = session_.download<double>(sorted_norms, count_ * n_);
    return result;
  }

 private:
  [[nodiscard]] void* first_column() const { return current_.from(0, kHalfGroup).data; }

  Session& session_;
  Scalar scalar_;
  std::size_t count_, n_, padded_;
  Columns current_;
};

}  // namespace

Columns batched_qr(Session& session, const Columns& a, std::size_t q_cols) {
  const Columns v(session, a.scalar, a.count, a.rows, std::min(a.rows, a.cols));
  std::vector<Columns> triangles;
  for (std::size_t first = 0; first < v.cols; first += kPanel) {
    const Columns& t = triangles.emplace_back(session, a.scalar, a.count, kPanel, kPanel);
    const auto width = static_cast<unsigned>(std::min<std::size_t>(kPanel, v.cols - first));
    session.launch(FactorPanel{a.scalar, a.count, a.rows, a.cols, first, width, a.data.get(),
                               v.data.get(), t.data.get()});
    apply_panel(session, v, t, first, true, a, first + width);
  }
  if (q_cols == 0) return {};
  Columns q(session, a.scalar, a.count, a.rows, q_cols);
  q.set_to_identity(session);
  for (std::size_t panel = triangles.size(); panel-- > 0;) {
    apply_panel(session, v, triangles[panel], panel * kPanel, false, q, panel * kPanel);
  }
  return q;
}

// With a = q r, the columns of r^H become v times the values, and converge sooner than a's would.
// A QR makes v exactly unitary, even where values are zero. A QR of a v then gives u.
ColumnSvd jacobi_svd(Session& session, Columns a, const double* norms, Vectors vectors) {
  ColumnSvd result;
  Columns work(session, a.scalar, a.count, a.rows, a.cols);
  session.driver().copy(Stream::compute, work.data.get(), a.data.get(), a.bytes());
  batched_qr(session, work, 0);
  {
    JacobiColumns columns(session, work);
    columns.orthogonalize(norms);
    result.v = columns.sorted(result.values);
  }
  if (vectors == Vectors::none) return result;
  result.v = batched_qr(session, result.v, a.cols);
  session.driver().gemm(Stream::compute, {a.scalar, a.count, a.rows, a.cols, a.cols, a.from(0, 0),
                                          result.v.from(0, 0), work.from(0, 0)});
  a = {};
  result.u = batched_qr(session, work, vectors == Vectors::full ? work.rows : work.cols);
  const std::size_t signs = work.count * result.u.cols;
  result.u_signs = session.allocate(signs, Scalar::float64);
  session.launch(DiagonalSigns{{},
                               work.scalar,
                               signs,
                               result.u.cols,
                               work.rows,
                               work.cols,
                               work.data.get(),
                               result.u_signs.get<double>()});
  return result;
}

}  // namespace modeweave::detail::cuda
