// What completion and Tucker need from a back end: for each slice of a level, a sum of outer
// products over its nonzeros. All of them at once could be huge, so they come a band at a time.
#pragma once

#include <functional>

#include "kernels/cp_workspace.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

// One factor a level, padded.
class LevelFactors {
 public:
  // Of zeros, in memory that copies of this share.
  void add(const Level& level, std::size_t rank);

  std::vector<Rows<double>> rows;
  std::vector<std::size_t> ranks;

 private:
  std::vector<std::shared_ptr<Buffer<double>>> stores_;
};

struct SliceBand {
  // Below SliceBackend::slots(). Bands of one slot come one after another, in a fixed order.
  std::size_t slot;
  std::size_t first_row;
  Rows<double> sums;
};
using BandVisitor = std::function<void(const SliceBand&)>;
using BandWalk = std::function<void(const BandVisitor&)>;

// The factor's transpose times all the bands.
Matrix<double> contract_bands(const BandWalk& walk, std::size_t slots, Rows<double> factor,
                              std::size_t rank);

// Where the parts of a slice's normal equations lie in its row of a band. With h the product of the
// other levels' rows, the first `stride` rows hold the upper triangle of the sum of h h'.
struct NormalEquations {
  std::size_t stride;

  // The sum of x h.
  [[nodiscard]] std::size_t right_side() const { return stride * stride; }
  // The sum of the variance of h.
  [[nodiscard]] std::size_t spread() const { return right_side() + stride; }
  [[nodiscard]] std::size_t observations() const { return spread() + stride; }
  [[nodiscard]] std::size_t size() const { return observations() + 8; }
};

// Its calls take the tensor's values times `scale`.
class SliceBackend {
 public:
  virtual ~SliceBackend() = default;

  [[nodiscard]] virtual std::size_t slots() const = 0;
  [[nodiscard]] virtual ValueScale measure(const Bitif& tensor) const = 0;

  // `variances` has the variance of each number in `means`.
  virtual void normal_equations(const Bitif& tensor, double scale, std::size_t level,
                                const LevelFactors& means, const LevelFactors& variances,
                                const BandVisitor& visit) const = 0;

  // The tensor times the other levels' factors, unfolded: a slice's row is the sum of x times the
  // Kronecker product of its nonzeros' rows, with the last level fastest.
  virtual void kronecker_sums(const Bitif& tensor, double scale, std::size_t level,
                              const LevelFactors& factors, const BandVisitor& visit) const = 0;

  // Over the stored cells, for the CP model with these factors.
  [[nodiscard]] virtual double squared_error(const Bitif& tensor, double scale,
                                             const LevelFactors& factors) const = 0;

  // The tensor times every factor, unfolded along level 0.
  [[nodiscard]] Matrix<double> core(const Bitif& tensor, double scale,
                                    const LevelFactors& factors) const;
};

}  // namespace modeweave::detail
