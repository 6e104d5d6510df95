#include "sparse/entries.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

// Indices that no shape holds are left for read_indices to name.
template <class Stored>
Shape smallest_shape(MatrixView<Stored> coords, int threads) {
  if (coords.rows == 0) refuse("a tensor with no entries needs its shape");
  std::vector<Shape> partial(ceil_div(coords.rows, kEntryGrain));
  parallel_chunks(coords.rows, kEntryGrain, threads, [&](auto chunk, auto begin, auto end) {
    for (std::size_t mode = 0; mode < coords.cols; ++mode) {
      Stored largest = 0;
      for (std::size_t i = begin; i < end; ++i) largest = std::max(largest, coords(i, mode));
      const auto capped = std::min(static_cast<std::uint64_t>(largest), kMaxDimension - 1);
      partial[chunk].push_back(static_cast<Index>(capped + 1));
    }
  });
  Shape shape(coords.cols, 1);
  for (const Shape& part : partial) {
    for (std::size_t m = 0; m < shape.size(); ++m) shape[m] = std::max(shape[m], part[m]);
  }
  return shape;
}

}  // namespace

template <class Stored>
void read_indices(MatrixView<Stored> coords, std::size_t mode, Index dimension, std::uint64_t first,
                  std::size_t count, Index* out) {
  if (count == 0) return;
  using Unsigned = std::make_unsigned_t<Stored>;  // Negative indices become the largest.
  const Unsigned largest =
      vectorized([=, column = &coords(first, mode), stride = coords.row_stride] {
        Unsigned most = 0;
        for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(count); ++i) {
          most = std::max(most, static_cast<Unsigned>(column[i * stride]));
          out[i] = static_cast<Index>(column[i * stride]);
        }
        return most;
      });
  if (largest < dimension && static_cast<Stored>(largest) >= 0) return;
  for (std::uint64_t entry = first;; ++entry) {
    const std::int64_t index = coords(entry, mode);
    if (index >= 0 && index < std::int64_t{dimension}) continue;
    const std::string cause = index < 0 ? " is negative"
                              : index >= std::int64_t{kMaxDimension}
                                  ? concat(" is past the largest dimension, ", kMaxDimension)
                                  : concat(" is outside its dimension, ", dimension);
    throw EntryError(entry, concat("index ", index, " of mode ", mode, cause));
  }
}

template void read_indices(MatrixView<std::int32_t>, std::size_t, Index, std::uint64_t, std::size_t,
                           Index*);
template void read_indices(MatrixView<std::int64_t>, std::size_t, Index, std::uint64_t, std::size_t,
                           Index*);

std::size_t count_of(const Coordinates& coords) {
  return std::visit([](auto view) { return view.rows; }, coords);
}

void for_each_batch(const Coordinates& coords, const Shape& shape, int threads,
                    const std::function<void(std::size_t, const Batch&)>& visit) {
  const std::size_t order = std::visit([](auto view) { return view.cols; }, coords);
  if (order != shape.size())
    refuse("the coordinates have ", order, " modes, but the model has ", shape.size());
  parallel_chunks(count_of(coords), kBlockCapacity, threads, [&](auto, auto begin, auto end) {
    Batch cells;
    cells.count = end - begin;
    for (std::size_t mode = 0; mode < order; ++mode) {
      std::visit(
          [&](auto view) {
            read_indices(view, mode, shape[mode], begin, cells.count, cells.index[mode]);
          },
          coords);
    }
    visit(begin, cells);
  });
}

void check_values(std::uint64_t first, const Batch& batch) {
  const std::uint64_t any_bad = vectorized([&] {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < batch.count; ++i) bits |= not_finite(batch.value[i]);
    return bits;
  });
  for (std::size_t i = 0; any_bad != 0 && i < batch.count; ++i) {
    if (!std::isfinite(batch.value[i])) {
      throw EntryError(first + i, concat("the value ", batch.value[i], " is not finite"));
    }
  }
}

ArraySource::ArraySource(const Coordinates& coords, const Values& values, const Shape& given_shape,
                         int threads)
    : coords_(coords), values_(values) {
  size = std::visit([](auto span) { return span.size(); }, values);
  dtype = std::holds_alternative<std::span<const float>>(values) ? DType::float32 : DType::float64;
  std::visit(
      [&](auto view) {
        check_order(view.cols);
        if (view.rows != size)
          refuse("there are ", view.rows, " coordinates but ", size, " values");
        shape = given_shape.empty() ? smallest_shape(view, threads) : given_shape;
        if (shape.size() != view.cols) {
          refuse("the coordinates have ", view.cols, " modes, but the shape has ", shape.size());
        }
      },
      coords);
}

void ArraySource::read(std::uint64_t first, Batch& batch) const {
  std::visit(
      [&](auto view) {
        for (std::size_t mode = 0; mode < shape.size(); ++mode) {
          read_indices(view, mode, shape[mode], first, batch.count, batch.index[mode]);
        }
      },
      coords_);
  std::visit([&](auto span) { std::copy_n(&span[first], batch.count, batch.value); }, values_);
  check_values(first, batch);
}

BitifSource::BitifSource(const Bitif& tensor, std::size_t begin, std::size_t end)
    : tensor_(tensor), begin_(begin) {
  for (std::size_t b = begin; b < end; ++b) starts_.push_back(size += tensor.block(b).count());
  shape = tensor.shape;
  dtype = tensor.dtype;
}

void BitifSource::read(std::uint64_t first, Batch& batch) const {
  auto block = static_cast<std::size_t>(std::ranges::upper_bound(starts_, first) - starts_.begin());
  Batch whole;
  for (std::size_t filled = 0; filled < batch.count; ++block) {
    tensor_.read_entries(begin_ + block - 1, whole);
    const std::size_t skip = first + filled - starts_[block - 1];
    const std::size_t taken = std::min(whole.count - skip, batch.count - filled);
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      std::copy_n(whole.index[mode] + skip, taken, batch.index[mode] + filled);
    }
    std::copy_n(whole.value + skip, taken, batch.value + filled);
    filled += taken;
  }
}

}  // namespace modeweave::detail
