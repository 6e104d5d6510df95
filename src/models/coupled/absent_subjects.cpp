// For a subject that a block lacks, the shared scores would trust loadings that other blocks have
// only by chance, and can predict worse than the mean. So that block's scores are regressed on the
// other blocks' cells, with the ridge that is best when one subject is left out at a time.
#include <unordered_map>

#include "core/blas.hpp"
#include "core/random.hpp"
#include "models/coupled/variational.hpp"

namespace modeweave::detail {
namespace {

// Past this many cells a subject, they share features, each with a random sign.
constexpr std::size_t kMostFeatures = 256;

// A row for each subject. The block's own model stands in for its gaps.
Factor features_of(const KnownCells& block, std::vector<const Factor*> means,
                   const Factor& scores) {
  const std::size_t rank = scores.cols();
  const std::size_t width = static_cast<std::size_t>(
      std::min<double>(cells_in(block.shape) / block.shape[0], kMostFeatures));
  const Factor ones(block.shape[0], rank, 1);
  means[0] = &ones;
  std::unordered_map<std::uint64_t, std::size_t> columns;
  Factor patterns(rank, width, 0);
  Factor features(block.shape[0], width, 0);
  block.for_each_term(means, [&](std::size_t cell, const std::vector<double>& terms) {
    std::uint64_t key = 0;
    for (std::size_t m = 1; m < block.shape.size(); ++m) key = mix(key + block.coords(cell, m));
    const auto [found, is_new] = columns.try_emplace(key, columns.size() % width);
    const double sign = key % 2 == 0 ? 1 : -1;
    for (std::size_t r = 0; is_new && r < rank; ++r) patterns(r, found->second) += sign * terms[r];
    const Index subject = block.coords(cell, 0);
    features(subject, found->second) +=
        sign * (block.values[cell] - inner_product(terms, {&scores(subject, 0), rank}));
  });
  multiply(scores.view(), patterns.view(), features.data(), width, 1.0, 1.0);
  return features;
}

// About the mean of the rows that are present, which it gives.
Factor centre(Factor& rows, const std::vector<std::size_t>& present) {
  Factor mean(1, rows.cols(), 0);
  for (const std::size_t i : present) {
    for (std::size_t j = 0; j < rows.cols(); ++j)
      mean(0, j) += rows(i, j) / static_cast<double>(present.size());
  }
  for (std::size_t i = 0; i < rows.rows(); ++i) {
    for (std::size_t j = 0; j < rows.cols(); ++j) rows(i, j) -= mean(0, j);
  }
  return mean;
}

Factor rows_at(const Factor& all, const std::vector<std::size_t>& chosen) {
  Factor rows(chosen.size(), all.cols());
  for (std::size_t i = 0; i < chosen.size(); ++i)
    std::copy_n(&all(chosen[i], 0), all.cols(), &rows(i, 0));
  return rows;
}

// The coefficients. An error e counts as e metric e'. Both sides are centred.
Factor ridge_regression(const Factor& features, const Factor& targets, const Factor& metric) {
  Factor directions = product_of(features.view().transposed(), features.view());
  const std::vector<double> values = diagonalize(directions);
  const Factor turned = product_of(features.view(), directions.view().transposed());
  const Factor overlap = cross_product(turned, targets);
  const auto count = static_cast<double>(features.rows());
  Factor best(values.size(), targets.cols(), 0);
  double least = inner_product(cells_of(targets), cells_of(times(targets, metric))) *
                 std::pow(count / std::max(count - 1, 1e-9), 2);
  for (int step = -12; values.back() > 0 && step <= 4; ++step) {
    std::vector<double> inverses;
    for (const double value : values)
      inverses.push_back(1 / (std::max(value, 0.0) + values.back() * std::pow(10, step / 2.0)));
    const Factor shrunk = with_columns_scaled(turned, inverses.data());
    Factor errors = times(shrunk, overlap);
    for (std::size_t i = 0; i < errors.rows(); ++i) {
      const double leverage =
          1 / count + inner_product({&shrunk(i, 0), values.size()}, {&turned(i, 0), values.size()});
      for (std::size_t r = 0; r < errors.cols(); ++r)
        errors(i, r) = (targets(i, r) - errors(i, r)) / (1 - leverage);
    }
    const double error = inner_product(cells_of(errors), cells_of(times(errors, metric)));
    if (!(error < least)) continue;
    least = error;
    best = overlap;
    for (std::size_t j = 0; j < best.rows(); ++j) {
      for (std::size_t r = 0; r < best.cols(); ++r) best(j, r) *= inverses[j];
    }
  }
  return cross_product(directions, best);
}

}  // namespace

std::vector<Factor> scores_by_block(const std::vector<KnownCells>& blocks,
                                    const CoupledSolver& solver) {
  const Factor& shared = *solver.means_of(0)[0];
  const std::size_t rank = shared.cols();
  std::vector<Factor> scores(blocks.size(), shared);
  std::vector<Factor> features(blocks.size());
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    std::vector<std::size_t> present;
    for (std::size_t i = 0; i < shared.rows(); ++i) {
      if (blocks[b].has_subject[i]) present.push_back(i);
    }
    if (present.size() == shared.rows()) continue;
    std::size_t width = 0;
    for (std::size_t other = 0; other < blocks.size(); ++other) {
      if (other != b && features[other].rows() == 0)
        features[other] =
            features_of(blocks[other], solver.means_of(other), solver.own_scores(other));
      width += other != b ? features[other].cols() : 0;
    }
    Factor joined(shared.rows(), width);
    for (std::size_t other = 0, first = 0; other < blocks.size(); ++other) {
      if (other == b) continue;
      Factor& own = features[other];
      centre(own, present);
      const double norm = std::sqrt(inner_product(cells_of(own), cells_of(own))) + 1e-100;
      for (std::size_t i = 0; i < own.rows(); ++i) {
        for (std::size_t j = 0; j < own.cols(); ++j) joined(i, first + j) = own(i, j) / norm;
      }
      first += own.cols();
    }
    Factor metric(rank, rank, 1);
    for (const Factor* factor : solver.means_of(b)) {
      if (factor != &shared) metric = hadamard(std::move(metric), cross_product(*factor, *factor));
    }
    Factor targets = solver.own_scores(b);
    const Factor mean = centre(targets, present);
    const Factor predicted = times(
        joined, ridge_regression(rows_at(joined, present), rows_at(targets, present), metric));
    for (std::size_t i = 0; i < shared.rows(); ++i) {
      for (std::size_t r = 0; !blocks[b].has_subject[i] && r < rank; ++r)
        scores[b](i, r) = mean(0, r) + predicted(i, r);
    }
  }
  return scores;
}

}  // namespace modeweave::detail
