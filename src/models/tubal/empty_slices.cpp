#include "models/tubal/empty_slices.hpp"

#include <algorithm>
#include <functional>
#include <span>

namespace modeweave::detail {
namespace {

struct Axis {
  std::size_t size, stride;
};

std::array<Axis, 4> axes_of(const Tensor& a, std::size_t channels) {
  const auto [rows, cols, length] = a.shape;
  return {{{rows, cols * length}, {cols, length}, {length / channels, channels}, {channels, 1}}};
}

template <class N>
void interpolate_along(std::span<N> cells, Axis axis, const std::vector<std::size_t>& empty) {
  const auto is_empty = [&](std::size_t i) { return std::ranges::binary_search(empty, i); };
  for (const std::size_t slice : empty) {
    std::size_t left = slice;
    std::size_t right = slice;
    while (left > 0 && is_empty(left)) --left;
    while (right + 1 < axis.size && is_empty(right)) ++right;
    if (is_empty(left)) left = right;
    if (is_empty(right)) right = left;
    using T = typename N::Real;
    const T share = left == right ? 0 : static_cast<T>(slice - left) / static_cast<T>(right - left);
    for (std::size_t block = 0; block < cells.size(); block += axis.size * axis.stride) {
      for (std::size_t cell = block; cell < block + axis.stride; ++cell) {
        cells[cell + slice * axis.stride] = cells[cell + left * axis.stride] * (1 - share) +
                                            cells[cell + right * axis.stride] * share;
      }
    }
  }
}

}  // namespace

tubal::EmptySlices empty_slices(const Tensor& data, std::size_t channels) {
  tubal::EmptySlices empty;
  with_number_type(data.scalar, [&]<class N>() {
    const N* const cells = static_cast<const N*>(data.cells.get());
    for (std::size_t which = 0; const Axis axis : axes_of(data, channels)) {
      for (std::size_t slice = 0; slice < axis.size; ++slice) {
        bool is_empty = true;
        for (std::size_t first = slice * axis.stride; is_empty && first < data.size();
             first += axis.size * axis.stride)
          is_empty =
              std::all_of(cells + first, cells + first + axis.stride, std::mem_fn(&N::is_nan));
        if (is_empty) empty[which].push_back(slice);
      }
      ++which;
    }
  });
  return empty;
}

void interpolate_slices(const Tensor& filled, std::size_t channels, const tubal::EmptySlices& empty,
                        bool is_fft) {
  const std::array<Axis, 4> axes = axes_of(filled, channels);
  with_number_type(filled.scalar, [&]<class N>() {
    for (std::size_t which = 0; which < axes.size(); ++which) {
      if (is_fft && which == 2 && 4 * empty[which].size() <= axes[which].size) continue;
      interpolate_along<N>({static_cast<N*>(filled.cells.get()), filled.size()}, axes[which],
                           empty[which]);
    }
  });
}

}  // namespace modeweave::detail
