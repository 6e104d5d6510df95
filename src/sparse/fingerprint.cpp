#include "sparse/fingerprint.hpp"

#include <atomic>
#include <bit>
#include <numeric>

#include "core/random.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

// A value's last bits are rounded off, as processes may sum repeated cells in another order.
std::uint64_t hash_of_cell(std::uint64_t place, double value) {
  constexpr int kRoundedBits = 16;
  const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);  // Minus zero becomes zero.
  return mix(mix(place) + ((bits + (1U << (kRoundedBits - 1))) >> kRoundedBits));
}

}  // namespace

std::uint64_t fingerprint(const Bitif& tensor, bool zeros_count, int threads) {
  std::atomic<std::uint64_t> total = 0;
  parallel_chunks(tensor.blocks(), 64, threads, [&](auto, auto begin, auto end) {
    Batch entries;
    std::uint64_t sum = 0;
    for (std::size_t block = begin; block < end; ++block) {
      tensor.read_entries(block, entries);
      for (std::size_t i = 0; i < entries.count; ++i) {
        std::uint64_t place = 0;
        for (std::size_t mode = 0; mode < tensor.order(); ++mode)
          place = place * tensor.shape[mode] + entries.index[mode][i];
        if (zeros_count || entries.value[i] != 0) sum += hash_of_cell(place, entries.value[i]);
      }
    }
    total += sum;
  });
  return total;
}

template <class T>
std::uint64_t fingerprint(const DenseView<T>& tensor, int threads) {
  const auto cells = static_cast<std::size_t>(cells_in(tensor.shape));
  std::atomic<std::uint64_t> total = 0;
  parallel_chunks(cells, std::size_t{1} << 16, threads, [&](auto, auto begin, auto end) {
    std::uint64_t sum = 0;
    for (std::size_t place = begin; place < end; ++place) {
      if (tensor.data[place] != 0) sum += hash_of_cell(place, tensor.data[place]);
    }
    total += sum;
  });
  return total;
}

template std::uint64_t fingerprint(const DenseView<float>&, int);
template std::uint64_t fingerprint(const DenseView<double>&, int);

std::uint64_t fingerprint(MatrixView<double> matrix) {
  std::uint64_t sum = 0;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (std::size_t col = 0; col < matrix.cols; ++col)
      sum += hash_of_cell(row * matrix.cols + col, matrix(row, col));
  }
  return sum;
}

}  // namespace modeweave::detail
