#include "sparse/from_dense.hpp"

#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "core/threads.hpp"
#include "sparse/build.hpp"
#include "sparse/tiling.hpp"

namespace modeweave::detail {

template <class T>
Bitif from_dense(const DenseView<T>& dense, LeftOut left_out, int threads) {
  check_shape(dense.shape);
  const std::size_t order = dense.shape.size();
  const auto cells = static_cast<std::size_t>(cells_in(dense.shape));
  Bitif tensor;
  tensor.shape = dense.shape;
  tensor.dtype = kDTypeOf<T>;
  for (std::size_t mode = 0; mode < order; ++mode)
    tensor.levels.push_back(Level::whole(mode, dense.shape[mode]));
  std::vector<BlockRun> runs(ceil_div(cells, kEntryGrain));
  parallel_chunks(cells, kEntryGrain, threads, [&](auto chunk, auto begin, auto end) {
    Batch batch;
    std::array<Index, kMaxOrder> place{};
    for (std::size_t mode = order, rest = begin; mode-- > 0; rest /= dense.shape[mode])
      place[mode] = static_cast<Index>(rest % dense.shape[mode]);
    const auto advance = [&] {
      for (std::size_t mode = order; mode-- > 0; place[mode] = 0) {
        if (++place[mode] < dense.shape[mode]) break;
      }
    };
    for (std::size_t cell = begin; cell < end; ++cell, advance()) {
      const T value = dense.data[cell];
      if (left_out == LeftOut::nans ? std::isnan(value) : left_out == LeftOut::zeros && value == 0)
        continue;
      if (!std::isfinite(value)) refuse_cell_that_is_not_finite();
      for (std::size_t mode = 0; mode < order; ++mode) batch.index[mode][batch.count] = place[mode];
      batch.value[batch.count] = value;
      if (++batch.count < kBlockCapacity) continue;
      runs[chunk].append(batch, order, tensor.dtype);
      batch.count = 0;
    }
    if (batch.count != 0) runs[chunk].append(batch, order, tensor.dtype);
  });
  tensor.set_blocks(runs, threads);
  if (std::ranges::max(tensor.shape) <= kShortMode) return tensor;
  BitifSource source(tensor);
  return build(source, {.threads = threads});
}

template Bitif from_dense(const DenseView<float>&, LeftOut, int);
template Bitif from_dense(const DenseView<double>&, LeftOut, int);

}  // namespace modeweave::detail
