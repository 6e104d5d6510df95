// Slice k is B[k] diag(A[k]) C', where B[k] = P[k] H and P[k] has orthonormal columns. Both solvers
// minimise the squared error on the known cells, and fill the gaps by expectation-maximisation.
#pragma once

#include "models/parafac2/slices.hpp"
#include "solve/family.hpp"

namespace modeweave::detail {

struct Parafac2Parts {
  Factor scores;                      // A
  Factor common;                      // H
  Factor loadings;                    // C
  Factor filling;                     // The values in the gaps.
  std::vector<Factor> profiles = {};  // B. A start may lack them.
};

struct Parafac2Problem {
  ScaledSlices& slices;
  const Parafac2Options& options;
  bool is_projection = false;  // Then H and C stay.
};

// Kiers, ten Berge and Bro's direct fitting. The profiles may have either sign.
class DirectFitting final : public ExtrapolatingSolver {
 public:
  DirectFitting(const Parafac2Problem& problem, Parafac2Parts start)
      : ExtrapolatingSolver(problem.options.fit), problem_(problem), start_(std::move(start)) {}

  [[nodiscard]] Parafac2Parts parts() const;

 private:
  Parameters first() override;
  Iterate sweep(Parameters& parameters) override;

  Parafac2Problem problem_;
  Parafac2Parts start_;
};

// The profiles are non-negative, and an augmented Lagrangian ties each to its P[k] H, after Cohen
// and Bro, and Roald and others. Its penalty grows until they meet.
class TiedProfiles final : public Solver {
 public:
  TiedProfiles(const Parafac2Problem& problem, Parafac2Parts start, double penalty)
      : problem_(problem), parts_(std::move(start)), penalty_(penalty) {}

  void start() override;
  void update(std::size_t /*mode*/) override;
  Iterate end_iteration() override { return last_; }
  void serialize(const Archive& archive) override;

  [[nodiscard]] Parafac2Parts parts() const { return parts_; }

 private:
  void balance();
  // Gives the squared distance from the tied profiles, in the data's units.
  double update_profiles(const std::vector<Factor>& products, const Factor& gram);

  Parafac2Problem problem_;
  Parafac2Parts parts_;
  std::vector<Factor> tied_;
  std::vector<Factor> duals_;
  double penalty_;
  Iterate last_;
};

// Updates the loadings, unless they are frozen, and then the filling. Slice k's model is left[k]
// times the loadings' transpose, and `gram` sums their cross products. It gives the squared error.
double update_loadings(const Parafac2Problem& problem, const std::vector<Factor>& left,
                       const Factor& gram, Factor& loadings, Factor& filling);

}  // namespace modeweave::detail
