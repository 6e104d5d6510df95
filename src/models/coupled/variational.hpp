// Variational Bayes, after Zhao, Zhang and Cichocki. Every row of every factor has a normal
// posterior, and each step lowers the free energy:
//
//   the sum over blocks of cells / 2 log(noise), plus each row's divergence from its prior.
//
// Each block learns its own noise, and each column its own prior. So a block's units do not matter,
// and a component may fade from one block and stay in another.
#pragma once

#include "models/coupled/known_cells.hpp"
#include "solve/family.hpp"

namespace modeweave::detail {

class CoupledSolver final : public ExtrapolatingSolver {
 public:
  CoupledSolver(const std::vector<KnownCells>& blocks, std::size_t rank, const FitOptions& options,
                std::size_t start);

  // The shared factor comes first.
  [[nodiscard]] std::vector<const Factor*> means_of(std::size_t block) const {
    return of_block(parameters().moving, block);
  }
  [[nodiscard]] double noise(std::size_t block) const {
    return parameters().resting.back()(0, block);
  }
  // Each subject's scores from this block's cells alone.
  [[nodiscard]] Factor own_scores(std::size_t block) const;

 private:
  // The means move. The rest are each factor's covariances, then their priors, and then the noise.
  Parameters first() override;
  Iterate sweep(Parameters& parameters) override { return sweep_at(parameters, 1); }
  Iterate sweep_at(Parameters& parameters, double temperature) const;

  [[nodiscard]] std::vector<const Factor*> of_block(const std::vector<Factor>& all,
                                                    std::size_t block) const;
  [[nodiscard]] Factor moments_of(const Factor& means, const Factor& covariances) const;
  [[nodiscard]] std::vector<Factor> all_moments(const Parameters& parameters) const;
  // From normal equations that are divided by the noise. It gives the divergence from the prior.
  double update_factor(const Factor& equations, Factor& means, Factor& covariances,
                       Factor& prior) const;

  const std::vector<KnownCells>& blocks_;
  MomentLayout layout_;
  std::uint64_t seed_;
  bool is_signed_;
  std::vector<std::size_t> rows_;    // Of each factor. The shared one is first.
  std::vector<std::size_t> firsts_;  // Where each block's own factors begin.
};

// The scores that each block has for the subjects that it lacks. Other rows are the shared ones.
std::vector<Factor> scores_by_block(const std::vector<KnownCells>& blocks,
                                    const CoupledSolver& solver);

}  // namespace modeweave::detail
