// Higher-order orthogonal iteration, from a sequentially truncated HOSVD. Over a core G and
// orthonormal factors U, it minimises |X - G x1 U1 x2 U2 ...|^2.
#include "core/blas.hpp"
#include "core/memory.hpp"
#include "models/complex/algebra.hpp"
#include "solve/family.hpp"

namespace modeweave {

using namespace detail;

namespace {

class ComplexHooi final : public Solver {
 public:
  ComplexHooi(const DenseView<Complex>& x, double norm, const std::vector<std::size_t>& ranks)
      : x_(x),
        norm_(norm),
        ranks_(ranks),
        factors_(ranks.size()),
        modes_(natural_order(ranks.size())) {
    // The modes that shrink most go first.
    std::ranges::stable_sort(
        modes_, {}, [&](std::size_t m) { return static_cast<double>(ranks[m]) / x.shape[m]; });
  }

  // The short modes are first here, since their unfoldings' SVDs cost least.
  void start() override {
    DenseView<Complex> left = x_;
    for (const std::size_t mode : shortest_first(x_.shape)) {
      factors_[mode] = leading_vectors(left, mode, ranks_[mode]);
      left = (core_ = projected(left, mode)).view();
    }
  }

  void update(std::size_t mode) override {
    DenseView<Complex> left = x_;
    for (const std::size_t other : modes_) {
      if (other != mode) left = (core_ = projected(left, other)).view();
    }
    factors_[mode] = leading_vectors(left, mode, ranks_[mode]);
    core_ = projected(left, mode);
  }

  Iterate end_iteration() override {
    double captured = 0;
    for (const Complex& cell : core_.cells) captured += std::norm(cell / norm_);
    return least_squares_iterate(1 - captured);
  }

  // It has one start and no checkpoint, so nothing is ever loaded.
  void serialize(const Archive& /*archive*/) override {}

  ComplexModel finish(FitRecord record) {
    return {std::move(record), {core_.cells.begin(), core_.cells.end()}, std::move(factors_)};
  }

 private:
  [[nodiscard]] DenseArray<Complex> projected(const DenseView<Complex>& x, std::size_t mode) const {
    return complex_mode_product(x, mode, conjugate(factors_[mode]).view().transposed());
  }

  const DenseView<Complex>& x_;
  double norm_;
  const std::vector<std::size_t>& ranks_;
  std::vector<ComplexMatrix> factors_;
  ModeOrder modes_;
  DenseArray<Complex> core_;
};

}  // namespace

ComplexModel complex_tucker(const DenseView<Complex>& x, const std::vector<std::size_t>& ranks,
                            const FitOptions& options, const Resources& resources) {
  require_cpu("complex Tucker", resources);
  check_options(options);
  const double norm = checked_norm(x);
  if (ranks.size() != x.shape.size())
    refuse("there are ", ranks.size(), " ranks, but the array has ", x.shape.size(), " modes");
  for (std::size_t mode = 0; mode < ranks.size(); ++mode) {
    if (ranks[mode] < 1 || ranks[mode] > x.shape[mode])
      refuse("the rank of mode ", mode, " is ", ranks[mode], ", but must be 1 to ", x.shape[mode]);
  }
  require_memory(64 * cells_in(x.shape), "complex Tucker");
  const SerialBlas serial_blas;
  auto [solver, trace] =
      drive_starts([&](std::size_t) { return std::make_unique<ComplexHooi>(x, norm, ranks); },
                   {natural_order(ranks.size()), {options.tol}}, options);
  return solver->finish(record_of(std::move(trace), "HOOI", options));
}

}  // namespace modeweave
