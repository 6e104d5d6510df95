#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "modeweave/matrix.hpp"
#include "modeweave/resources.hpp"

namespace modeweave {

/// What to do when a cell is given more than once.
enum class Duplicates { sum, mean, error };

/// The order in which nonzeros are stored. It changes size and speed, never meaning.
enum class Traversal { automatic, lexicographic, z, hilbert, tiled };

enum class DType { float32, float64 };

struct BuildOptions {
  Duplicates duplicates = Duplicates::sum;
  Traversal traversal = Traversal::automatic;
  /// The modes from slowest to fastest. Empty: shortest first if automatic or tiled, else 0, 1, ...
  std::vector<std::size_t> mode_order = {};
  /// As in Resources.
  int threads = 0;
};

/// One row a nonzero and one column a mode, 0-based.
using Coordinates = std::variant<MatrixView<std::int64_t>, MatrixView<std::int32_t>>;
using Values = std::variant<std::span<const double>, std::span<const float>>;

template <class T>
struct Coo {
  Matrix<std::int64_t> coords;
  std::vector<T> values;
};

namespace detail {
struct Bitif;
}

/// An immutable sparse tensor of order 1 to 8, stored once as Bit-IF blocks. Copies share them.
class SparseTensor {
 public:
  /// Values must be finite, and a stored zero is kept. An empty shape is the smallest that fits.
  SparseTensor(const Coordinates& coords, const Values& values, const Shape& shape = {},
               const BuildOptions& options = {});

  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] std::size_t order() const { return shape().size(); }
  [[nodiscard]] std::uint64_t nnz() const;
  /// All the bytes that it keeps, labels aside.
  [[nodiscard]] std::uint64_t nbytes() const;
  [[nodiscard]] DType dtype() const;
  /// Never automatic.
  [[nodiscard]] Traversal traversal() const;

  /// The nonzeros in stored order. T is float or double.
  template <class T = double>
  [[nodiscard]] Coo<T> to_coo(int threads = 0) const;

  /// The same tensor, with a copy on that GPU, or with none for the CPU. Products and fits of a
  /// tensor that is on a GPU run there, if CUDA does that work, and upload nothing of it.
  [[nodiscard]] SparseTensor to(const Resources& resources) const;
  /// The GPU that has a copy.
  [[nodiscard]] std::optional<int> card() const;

 private:
  friend struct detail::Bitif;
  explicit SparseTensor(std::shared_ptr<const detail::Bitif> storage);
  std::shared_ptr<const detail::Bitif> storage_;
};

}  // namespace modeweave
