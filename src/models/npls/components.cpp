#include "models/npls/components.hpp"

#include "dense/array.hpp"
#include "solve/family.hpp"

namespace modeweave::detail {
namespace {

// The outer product of vectors, with the last fastest.
std::vector<double> outer_product(std::span<const Factor> vectors, std::size_t column = 0) {
  std::vector<double> product{1};
  for (const Factor& vector : vectors) {
    std::vector<double> longer;
    for (const double part : product) {
      for (std::size_t i = 0; i < vector.rows(); ++i) longer.push_back(part * vector(i, column));
    }
    product = std::move(longer);
  }
  return product;
}

// The higher-order power method (De Lathauwer, De Moor and Vandewalle). Over unit vectors, it
// maximises their outer product's inner product with an array.
class PowerMethod final : public Solver {
 public:
  PowerMethod(const Factor& cells, const Shape& shape)
      : cells_(cells),
        shape_(shape),
        norm_(std::sqrt(inner_product(cells_of(cells), cells_of(cells)))) {}

  // Each vector begins near its unfolding's leading one, from the fibers through the largest cell.
  void start() override {
    const std::span<const double> cells = cells_of(cells_);
    const auto largest = static_cast<std::size_t>(
        std::ranges::max_element(cells, {}, [](double cell) { return std::abs(cell); }) -
        cells.begin());
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      const auto [outer, size, inner] = AroundMode(shape_, mode);
      Factor& vector = vectors_.emplace_back(size, 1, 0);
      vector(largest / inner % size, 0) = 1;
      for (int pass = 0; pass < 8; ++pass) {
        Factor next(size, 1, 0);
        for (std::size_t o = 0; o < outer; ++o) {
          const MatrixView<double> part{cells.data() + o * size * inner, size, inner};
          std::vector<double> weights(inner);
          for (std::size_t i = 0; i < size; ++i) {
            for (std::size_t j = 0; j < inner; ++j) weights[j] += vector(i, 0) * part(i, j) / norm_;
          }
          for (std::size_t i = 0; i < size; ++i)
            next(i, 0) += std::inner_product(weights.begin(), weights.end(), &part(i, 0), 0.0);
        }
        normalize_columns(vector = std::move(next));
      }
    }
  }

  void update(std::size_t mode) override {
    const std::vector<double> before = outer_product(std::span(vectors_).first(mode));
    const std::vector<double> after = outer_product(std::span(vectors_).subspan(mode + 1));
    Factor next(shape_[mode], 1, 0);
    const double* fiber = cells_.data();
    for (const double weight : before) {
      for (std::size_t i = 0; i < next.rows(); ++i, fiber += after.size())
        next(i, 0) += weight * std::inner_product(after.begin(), after.end(), fiber, 0.0);
    }
    size_ = std::abs(normalize_columns(vectors_[mode] = std::move(next))[0]);
  }

  Iterate end_iteration() override { return {.fit = size_ / norm_}; }
  void serialize(const Archive& archive) override { serialize_list(archive, "vector", vectors_); }

  [[nodiscard]] const std::vector<Factor>& vectors() const { return vectors_; }

 private:
  const Factor& cells_;
  const Shape& shape_;
  double norm_;
  double size_ = 0;
  std::vector<Factor> vectors_;
};

// Centred samples, less the components so far. A gap stays zero.
class Residuals {
 public:
  Residuals(const DenseView<double>& x, const std::vector<std::size_t>& samples,
            const std::vector<double>& means)
      : cells_(samples.size(), means.size()), gaps_(samples.size()) {
    for (std::size_t i = 0; i < samples.size(); ++i) {
      for (std::size_t j = 0; j < means.size(); ++j) {
        cells_(i, j) = x.data[samples[i] * means.size() + j] - means[j];
        if (!std::isnan(cells_(i, j))) continue;
        cells_(i, j) = 0;
        gaps_[i].push_back(j);
      }
    }
  }

  // A row for each response. A cell that some samples lack is scaled up to them all.
  [[nodiscard]] Factor covariances(const Factor& y) const {
    const auto count = static_cast<double>(gaps_.size());
    std::vector<double> scales(cells_.cols(), count);
    for (const std::vector<std::size_t>& own : gaps_) {
      for (const std::size_t j : own) --scales[j];
    }
    for (double& scale : scales) scale = count / std::max(scale, 1.0);
    return with_columns_scaled(cross_product(y, cells_), scales.data());
  }

  // Takes a component away, and gives its scores, which fit each sample's known cells.
  std::vector<double> deflate(const std::vector<double>& weights) {
    std::vector<double> scores;
    for (std::size_t i = 0; i < cells_.rows(); ++i) {
      double* const row = &cells_(i, 0);
      double known = 1;
      for (const std::size_t j : gaps_[i]) known -= weights[j] * weights[j];
      // A sample that hardly shows this component says little of it.
      const double score = inner_product({row, weights.size()}, weights) / std::max(known, 0.05);
      for (std::size_t j = 0; j < weights.size(); ++j) row[j] -= score * weights[j];
      for (const std::size_t j : gaps_[i]) row[j] = 0;
      scores.push_back(score);
    }
    return scores;
  }

 private:
  Factor cells_;
  std::vector<std::vector<std::size_t>> gaps_;
};

// Of the known cells in these rows, or else zero.
std::vector<double> column_means(MatrixView<double> all, const std::vector<std::size_t>& rows) {
  std::vector<double> sums(all.cols);
  std::vector<double> counts(all.cols);
  for (const std::size_t i : rows) {
    for (std::size_t j = 0; j < all.cols; ++j) {
      if (std::isnan(all(i, j))) continue;
      sums[j] += all(i, j);
      ++counts[j];
    }
  }
  for (std::size_t j = 0; j < all.cols; ++j) sums[j] /= std::max(counts[j], 1.0);
  return sums;
}

Factor with_column(const Factor& a, std::span<const double> column) {
  Factor wider(column.size(), a.cols() + 1);
  for (std::size_t i = 0; i < column.size(); ++i) {
    std::copy_n(a.data() + i * a.cols(), a.cols(), &wider(i, 0));
    wider(i, a.cols()) = column[i];
  }
  return wider;
}

double norm_of(const Factor& a) { return std::sqrt(inner_product(cells_of(a), cells_of(a))); }

}  // namespace

NplsComponents npls_components(const DenseView<double>& x, MatrixView<double> y,
                               const std::vector<std::size_t>& samples, std::size_t rank,
                               const FitOptions& options) {
  NplsComponents found;
  Npls& model = found.model;
  model.x_means = column_means({x.data, x.shape[0], AroundMode(x.shape, 0).inner}, samples);
  model.y_means = column_means(y, samples);
  model.loadings.resize(x.shape.size() - 1);
  Residuals residuals(x, samples, model.x_means);
  Factor left(samples.size(), y.cols);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    for (std::size_t m = 0; m < y.cols; ++m) left(i, m) = y(samples[i], m) - model.y_means[m];
  }
  const double spread = norm_of(left);
  Shape shape = x.shape;
  shape[0] = static_cast<Index>(y.cols);
  double first_size = 0;
  for (std::size_t r = 0; r < rank; ++r) {
    const Factor covariances = residuals.covariances(left);
    first_size = std::max(first_size, norm_of(covariances));
    if (!(norm_of(covariances) > 1e-12 * first_size)) break;
    const auto [solver, trace] = drive_starts(
        [&](std::size_t) { return std::make_unique<PowerMethod>(covariances, shape); },
        {natural_order(shape.size()), {options.tol}}, {.max_iters = options.max_iters});
    found.has_converged &= trace.stop_reason == StopReason::converged;
    const std::span<const Factor> weights = std::span(solver->vectors()).subspan(1);
    for (std::size_t m = 0; m < weights.size(); ++m)
      model.loadings[m] = with_column(model.loadings[m], cells_of(weights[m]));
    found.scores = with_column(found.scores, residuals.deflate(outer_product(weights)));

    // The scores are not orthogonal, so Y q is regressed on them all.
    const Factor& direction = solver->vectors()[0];
    const Factor slopes = solved(cross_product(found.scores, found.scores),
                                 cross_product(times(left, direction), found.scores));
    Factor coefficients = times(slopes.view().transposed(), direction.view().transposed());
    const Factor explained = times(found.scores, coefficients);
    std::ranges::transform(cells_of(left), cells_of(explained), left.data(), std::minus{});
    std::ranges::transform(cells_of(model.coefficients), cells_of(coefficients),
                           coefficients.data(), std::plus{});
    found.coefficients.push_back(model.coefficients = std::move(coefficients));
    found.fits.push_back(1 - norm_of(left) / spread);
  }
  return found;
}

Factor npls_scores(const Npls& model, const DenseView<double>& x,
                   const std::vector<std::size_t>& samples) {
  Residuals residuals(x, samples, model.x_means);
  Factor scores(samples.size(), 0);
  for (std::size_t r = 0; r < model.coefficients.rows(); ++r)
    scores = with_column(scores, residuals.deflate(outer_product(model.loadings, r)));
  return scores;
}

}  // namespace modeweave::detail
