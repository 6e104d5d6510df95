#include "models/coupled/variational.hpp"

#include "core/random.hpp"

namespace modeweave::detail {
namespace {

void add_divided(Factor& sum, const Factor& term, double divisor) {
  for (std::size_t i = 0; i < sum.rows() * sum.cols(); ++i)
    sum.data()[i] += term.data()[i] / divisor;
}

Factor divided(Factor equations, double divisor) {
  for (double& cell : cells_of(equations)) cell /= divisor;
  return equations;
}

}  // namespace

CoupledSolver::CoupledSolver(const std::vector<KnownCells>& blocks, std::size_t rank,
                             const FitOptions& options, std::size_t start)
    : ExtrapolatingSolver(options),
      blocks_(blocks),
      layout_(rank),
      seed_(mix(mix(options.seed) + start)),
      is_signed_(start % 2 == 0),
      rows_{blocks[0].shape[0]} {
  for (const KnownCells& block : blocks) {
    firsts_.push_back(rows_.size());
    rows_.insert(rows_.end(), block.shape.begin() + 1, block.shape.end());
  }
}

std::vector<const Factor*> CoupledSolver::of_block(const std::vector<Factor>& all,
                                                   std::size_t block) const {
  std::vector<const Factor*> own{all.data()};
  for (std::size_t m = 1; m < blocks_[block].shape.size(); ++m)
    own.push_back(&all[firsts_[block] + m - 1]);
  return own;
}

// A random model explains little, so the priors would take everything for noise. The first sweeps
// therefore go as if the noise were far less.
ExtrapolatingSolver::Parameters CoupledSolver::first() {
  Parameters parameters;
  for (const std::size_t rows : rows_) {
    parameters.moving.push_back(
        random_factor(rows, layout_.rank, seed_ + parameters.moving.size(), is_signed_));
    parameters.resting.emplace_back(rows, layout_.width, 0);
  }
  for (std::size_t f = 0; f < rows_.size(); ++f)
    std::fill_n(parameters.resting.emplace_back(2, layout_.rank, 1).data(), layout_.rank, 0);
  parameters.resting.emplace_back(1, blocks_.size(), 1);
  for (int pass = 12; pass > 0; --pass) sweep_at(parameters, std::pow(0.5, pass));
  return parameters;
}

Factor CoupledSolver::moments_of(const Factor& means, const Factor& covariances) const {
  Factor moments = covariances;
  for (std::size_t i = 0; i < means.rows(); ++i) {
    for (std::size_t r = 0; r < layout_.rank; ++r) {
      moments(i, r) = means(i, r);
      for (std::size_t s = 0; s <= r; ++s)
        moments(i, layout_.at(r, s)) += means(i, r) * means(i, s);
    }
  }
  return moments;
}

std::vector<Factor> CoupledSolver::all_moments(const Parameters& parameters) const {
  std::vector<Factor> moments;
  for (std::size_t f = 0; f < rows_.size(); ++f)
    moments.push_back(moments_of(parameters.moving[f], parameters.resting[f]));
  return moments;
}

double CoupledSolver::update_factor(const Factor& equations, Factor& means, Factor& covariances,
                                    Factor& prior) const {
  const std::size_t rank = layout_.rank;
  Factor covariance(rank, rank);
  Factor sums(2, rank, 0);
  std::vector<double> right(rank);
  double divergence = 0;
  for (std::size_t i = 0; i < means.rows(); ++i) {
    for (std::size_t r = 0; r < rank; ++r) {
      for (std::size_t s = 0; s < rank; ++s) covariance(r, s) = equations(i, layout_.at(r, s));
      covariance(r, r) += 1 / prior(1, r);
      right[r] = equations(i, r) + prior(0, r) / prior(1, r);
    }
    divergence += invert_gram(covariance) / 2;
    for (std::size_t r = 0; r < rank; ++r) {
      means(i, r) = std::inner_product(right.begin(), right.end(), &covariance(r, 0), 0.0);
      for (std::size_t s = 0; s <= r; ++s) covariances(i, layout_.at(r, s)) = covariance(r, s);
      sums(0, r) += means(i, r);
      sums(1, r) += means(i, r) * means(i, r) + covariance(r, r);
    }
  }
  const auto rows = static_cast<double>(means.rows());
  for (std::size_t r = 0; r < rank; ++r) {
    const ColumnPrior learnt = ColumnPrior::of(sums(0, r), sums(1, r), rows);
    prior(0, r) = learnt.mean;
    prior(1, r) = learnt.variance;
    divergence += rows * std::log(learnt.variance) / 2;
  }
  return divergence;
}

Iterate CoupledSolver::sweep_at(Parameters& parameters, double temperature) const {
  // On exact data, the noise would fall below rounding.
  constexpr double kLeastNoise = 1e-12;
  std::vector<Factor> moments = all_moments(parameters);
  Factor& noise = parameters.resting.back();
  double energy = 0;
  const auto improve = [&](std::size_t f, const Factor& equations) {
    energy += update_factor(equations, parameters.moving[f], parameters.resting[f],
                            parameters.resting[rows_.size() + f]);
    moments[f] = moments_of(parameters.moving[f], parameters.resting[f]);
  };
  Factor of_all(rows_[0], layout_.width, 0);
  std::vector<Factor> of_subjects;
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    const std::vector<const Factor*> own = of_block(moments, b);
    for (std::size_t m = 1; m < own.size(); ++m)
      improve(firsts_[b] + m - 1,
              divided(blocks_[b].normal_equations(m, own, layout_), temperature * noise(0, b)));
    of_subjects.push_back(blocks_[b].normal_equations(0, own, layout_));
    add_divided(of_all, of_subjects[b], temperature * noise(0, b));
  }
  improve(0, of_all);

  double balanced = 0;
  double errors = 0;
  double squares = 0;
  const double largest = std::ranges::max_element(blocks_, {}, &KnownCells::scale)->scale;
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    const auto cells = static_cast<double>(blocks_[b].count());
    double misfit = cells;
    for (std::size_t i = 0; i < rows_[0]; ++i) {
      for (std::size_t r = 0; r < layout_.rank; ++r) {
        misfit -= 2 * of_subjects[b](i, r) * moments[0](i, r);
        for (std::size_t s = 0; s < layout_.rank; ++s)
          misfit += of_subjects[b](i, layout_.at(r, s)) * moments[0](i, layout_.at(r, s));
      }
    }
    noise(0, b) = std::max(misfit / cells, kLeastNoise);
    energy += cells * std::log(noise(0, b)) / 2;
    const double error = blocks_[b].squared_error(of_block(parameters.moving, b));
    const double unit = std::pow(blocks_[b].scale / largest, 2);
    balanced += error / cells / static_cast<double>(blocks_.size());
    errors += unit * error;
    squares += unit * cells;
  }
  Iterate found = least_squares_iterate(balanced);
  found.reported = 1 - std::sqrt(errors / squares);
  found.objective = energy;
  return found;
}

Factor CoupledSolver::own_scores(std::size_t block) const {
  const std::vector<Factor> moments = all_moments(parameters());
  Factor means = parameters().moving[0];
  Factor covariances = parameters().resting[0];
  Factor prior = parameters().resting[rows_.size()];
  update_factor(
      divided(blocks_[block].normal_equations(0, of_block(moments, block), layout_), noise(block)),
      means, covariances, prior);
  return means;
}

}  // namespace modeweave::detail
