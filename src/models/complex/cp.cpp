// Alternating least squares. It minimises |X - the sum over r of a_r o b_r o c_r ...|^2. The first
// mode is made the longest, so two products with the array serve a whole sweep.
#include "core/blas.hpp"
#include "core/lapack.hpp"
#include "core/memory.hpp"
#include "core/random.hpp"
#include "dense/factors.hpp"
#include "models/complex/algebra.hpp"
#include "solve/family.hpp"

namespace modeweave {

using namespace detail;

namespace {

// The driver's matrices are real, so each complex number takes two of a row's places.
MatrixView<Complex> as_complex(const Factor& pairs) {
  return {reinterpret_cast<const Complex*>(pairs.data()), pairs.rows(), pairs.cols() / 2};
}

class ComplexAls final : public ExtrapolatingSolver {
 public:
  // The array has a norm of 1.
  ComplexAls(const DenseArray<Complex>& x, std::size_t rank, const FitOptions& options,
             std::size_t start)
      : ExtrapolatingSolver(options),
        shape_(x.shape),
        rows_{x.cells.data(), x.shape[0], x.cells.size() / x.shape[0]},
        rank_(rank),
        seed_(mix(mix(options.seed) + start)) {}

 private:
  Parameters first() override {
    Parameters parameters;
    for (const Index size : shape_)
      normalize_columns(parameters.moving.emplace_back(
          random_factor(size, 2 * rank_, seed_ + parameters.moving.size())));
    return parameters;
  }

  [[nodiscard]] ComplexMatrix conjugate_product(const std::vector<Factor>& factors,
                                                std::size_t begin, std::size_t end) const {
    std::vector<MatrixView<Complex>> views;
    for (std::size_t m = begin; m < end; ++m) views.push_back(as_complex(factors[m]));
    return conjugate(khatri_rao(views, rank_));
  }

  [[nodiscard]] ComplexMatrix gram_of(const std::vector<Factor>& factors, std::size_t mode) const {
    return product_of(as_complex(factors[mode]).transposed(),
                      conjugate_product(factors, mode, mode + 1).view());
  }

  // It gives the squared error that is left.
  double solve(std::vector<Factor>& factors, std::vector<ComplexMatrix>& grams, std::size_t mode,
               const ComplexMatrix& right) const {
    ComplexMatrix gram(rank_, rank_, 1);
    for (std::size_t m = 0; m < shape_.size(); ++m) {
      for (std::size_t i = 0; m != mode && i < rank_ * rank_; ++i)
        gram.data()[i] *= grams[m].data()[i];
    }
    ComplexMatrix damped = gram;
    for (std::size_t r = 0; r < rank_; ++r) damped(r, r) = (1 + 1e-14) * gram(r, r) + 1e-100;
    ComplexMatrix inverse(rank_, rank_);
    lapack_invert(rank_, damped.data(), inverse.data());
    multiply(right.view(), inverse.view(), reinterpret_cast<Complex*>(factors[mode].data()), rank_);
    grams[mode] = gram_of(factors, mode);
    const std::span<const double> own = cells_of(factors[mode]);
    const Complex size =
        std::inner_product(gram.data(), gram.data() + rank_ * rank_, grams[mode].data(), Complex{});
    return 1 + size.real() -
           2 * inner_product(own, {reinterpret_cast<const double*>(right.data()), own.size()});
  }

  Iterate sweep(Parameters& parameters) override {
    std::vector<Factor>& factors = parameters.moving;
    const std::size_t order = shape_.size();
    std::vector<ComplexMatrix> grams(1);
    for (std::size_t m = 1; m < order; ++m) grams.push_back(gram_of(factors, m));
    double error =
        solve(factors, grams, 0, product_of(rows_, conjugate_product(factors, 1, order).view()));
    const ComplexMatrix rest =
        product_of(rows_.transposed(), conjugate_product(factors, 0, 1).view());
    for (std::size_t mode = 1; mode < order; ++mode) {
      const ComplexMatrix before = conjugate_product(factors, 1, mode);
      const ComplexMatrix after = conjugate_product(factors, mode + 1, order);
      ComplexMatrix right(shape_[mode], rank_, 0);
      for (std::size_t p = 0; p < rest.rows(); ++p) {
        const std::size_t fiber = p / after.rows();
        for (std::size_t r = 0; r < rank_; ++r)
          right(fiber % shape_[mode], r) +=
              rest(p, r) * before(fiber / shape_[mode], r) * after(p % after.rows(), r);
      }
      error = solve(factors, grams, mode, right);
    }
    return least_squares_iterate(error);
  }

  const Shape& shape_;
  MatrixView<Complex> rows_;
  std::size_t rank_;
  std::uint64_t seed_;
};

// With this mode first, and divided by its norm.
DenseArray<Complex> led_by(const DenseView<Complex>& x, std::size_t mode, double norm) {
  const auto [outer, size, inner] = AroundMode(x.shape, mode);
  Shape shape = x.shape;
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(mode));
  shape.insert(shape.begin(), x.shape[mode]);
  DenseArray<Complex> moved(shape);
  for (std::size_t fiber = 0; fiber < outer * size; ++fiber) {
    Complex* const out = &moved.cells[(fiber % size * outer + fiber / size) * inner];
    for (std::size_t j = 0; j < inner; ++j) out[j] = x.data[fiber * inner + j] / norm;
  }
  return moved;
}

// The columns get unit norm. The largest number of each is real, but in the first mode.
void standardize(ComplexModel& model) {
  const std::size_t rank = model.core.size();
  std::vector<double> sizes;
  for (std::size_t r = 0; r < rank; ++r) {
    for (std::size_t mode = model.factors.size(); mode-- > 0;) {
      ComplexMatrix& factor = model.factors[mode];
      double squares = 0;
      Complex largest = 0;
      for (std::size_t i = 0; i < factor.rows(); ++i) {
        squares += std::norm(factor(i, r));
        if (std::norm(factor(i, r)) > std::norm(largest)) largest = factor(i, r);
      }
      const Complex divisor =
          std::polar(std::sqrt(squares), mode != 0 ? std::arg(largest) : -std::arg(model.core[r]));
      for (std::size_t i = 0; squares > 0 && i < factor.rows(); ++i) factor(i, r) /= divisor;
      model.core[r] *= divisor;
    }
    sizes.push_back(std::abs(model.core[r]));
  }
  const std::vector<std::size_t> order = largest_first(sizes);
  for (std::size_t r = 0; r < rank; ++r) model.core[r] = sizes[order[r]];
  for (ComplexMatrix& factor : model.factors) {
    const ComplexMatrix old = factor;
    for (std::size_t i = 0; i < old.rows(); ++i) {
      for (std::size_t r = 0; r < rank; ++r) factor(i, r) = old(i, order[r]);
    }
  }
}

}  // namespace

ComplexModel complex_cp(const DenseView<Complex>& x, std::size_t rank, const FitOptions& options,
                        const Resources& resources) {
  require_cpu("complex CP", resources);
  check_rank(rank);
  check_options(options);
  const double norm = checked_norm(x);
  const auto longest = std::ranges::max_element(x.shape) - x.shape.begin();
  const double work = cells_in(x.shape) * static_cast<double>(rank);
  require_memory(16 * cells_in(x.shape) + 64 * work / x.shape.begin()[longest], "complex CP");
  const DenseArray<Complex> cells = led_by(x, static_cast<std::size_t>(longest), norm);
  const SerialBlas serial_blas;
  auto [solver, trace] = drive_starts(
      [&](std::size_t start) { return std::make_unique<ComplexAls>(cells, rank, options, start); },
      racing_search(options, 8 * work, 2, 8, 20), options);
  ComplexModel model{
      record_of(std::move(trace), "ALS", options), std::vector<Complex>(rank, norm), {}};
  for (const Factor& pairs : solver->parameters().moving)
    model.factors.push_back(converted<Complex>(as_complex(pairs)));
  std::rotate(model.factors.begin(), model.factors.begin() + 1,
              model.factors.begin() + longest + 1);
  standardize(model);
  return model;
}

}  // namespace modeweave
