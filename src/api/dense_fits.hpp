// Least-squares fits of a dense array with no gaps. Where it pays, they start from a
// fit to a compression of the array, and only polish that on all its cells.
#pragma once

#include "engine/dense_backend.hpp"
#include "modeweave/cp.hpp"
#include "modeweave/tucker.hpp"

namespace modeweave::detail {

template <class T>
class DenseFits {
 public:
  // The device is the CPU or CUDA.
  DenseFits(const DenseView<T>& x, const Resources& resources, int threads,
            bool is_on_card = false);

  [[nodiscard]] CpModel<T> cp(std::size_t rank, const CpOptions& options) const;
  [[nodiscard]] TuckerModel tucker(const std::vector<std::size_t>& ranks,
                                   const TuckerOptions& options) const;

 private:
  Shape shape_;
  int threads_;
  std::unique_ptr<DenseBackend<T>> backend_;
  ValueScale values_;
};

// Whether a fit with these options may go by a compression.
bool may_compress(const CpOptions& options);

// A model of the array that was compressed, whose values these are.
CpModel<double> cp_on_core(const Compression& tensor, ValueScale values, std::size_t rank,
                           CpOptions options, int threads);

}  // namespace modeweave::detail
