// Singular value thresholding, the step that makes a tensor's tubal rank low.
#pragma once

#include "engine/tubal_backend.hpp"

namespace modeweave::detail {

// While few values are above the threshold, it follows their subspace from one call to the next in
// place of a whole SVD.
class Shrinker {
 public:
  explicit Shrinker(TubalBackend& backend) : backend_(backend) {}

  // Gives the shrunk slices or, if `gave_loss()`, what they lose. A threshold of zero is replaced
  // with one just under the largest value.
  Slices shrink(const Slices& a, double& threshold);

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] bool was_exact() const { return exact_; }
  [[nodiscard]] bool gave_loss() const { return gave_loss_; }
  void forget() { subspace_ = {}; }

 private:
  TubalBackend& backend_;
  Slices subspace_;
  std::size_t rank_ = 0;
  bool exact_ = true;
  bool gave_loss_ = false;
};

}  // namespace modeweave::detail
