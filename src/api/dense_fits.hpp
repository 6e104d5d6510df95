// Least-squares fits of a dense array with no gaps, on the CPU. Where it pays, they start from a
// fit to a compression of the array, and only polish that on all its cells.
#pragma once

#include "dense/compression.hpp"
#include "engine/value_scale.hpp"
#include "modeweave/cp.hpp"
#include "modeweave/tucker.hpp"

namespace modeweave::detail {

template <class T>
class DenseFits {
 public:
  DenseFits(const DenseView<T>& x, int threads);

  [[nodiscard]] CpModel<T> cp(std::size_t rank, const CpOptions& options) const;
  [[nodiscard]] TuckerModel tucker(const std::vector<std::size_t>& ranks,
                                   const TuckerOptions& options) const;

 private:
  DenseView<T> x_;
  int threads_;
  ValueScale values_;
};

// Whether a fit with these options may go by a compression.
bool may_compress(const CpOptions& options);

// A model of the array that was compressed, whose values these are.
CpModel<double> cp_on_core(const Compression& tensor, ValueScale values, std::size_t rank,
                           CpOptions options, int threads);

}  // namespace modeweave::detail
