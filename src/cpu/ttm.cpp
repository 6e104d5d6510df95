#include <numeric>

#include "core/errors.hpp"
#include "cpu/fiber_batches.hpp"
#include "cpu/padded_rows.hpp"
#include "cpu/products.hpp"

namespace modeweave::detail {
namespace {

template <class T>
class FiberWriter {
 public:
  FiberWriter(const Bitif& tensor, std::size_t along, const T* matrix, SemiSparseTensor<T>& result)
      : tensor_(tensor), along_(along), matrix_(matrix), result_(result) {}

  // Writes the fibers of a sorted batch to the result's rows from `first_fiber` on.
  template <std::size_t Words>
  void write(std::span<const Record<Words>> records, const FiberKeys& keys, const FiberBatch& batch,
             std::size_t first_fiber) {
    const KeyField along = keys.field(along_);
    Key<Words> previous{};
    next_fiber_ = first_fiber;
    for (std::size_t i = 0; i < records.size(); ++i) {
      Key<Words> fiber = records[i].key;
      fiber[0] &= ~along.mask();
      if (i == 0 || !key_equal(fiber, previous)) {
        if (starts_.size() == kFibersAtOnce) flush();
        write_coords(fiber, keys, batch, next_fiber_ + starts_.size());
        starts_.push_back(static_cast<std::uint32_t>(rows_.size()));
        previous = fiber;
      }
      rows_.push_back(along.get(records[i].key));
      values_.push_back(static_cast<T>(records[i].value));
    }
    flush();
  }

 private:
  static constexpr std::size_t kFibersAtOnce = 64;

  template <std::size_t Words>
  void write_coords(const Key<Words>& key, const FiberKeys& keys, const FiberBatch& batch,
                    std::size_t fiber) {
    for (std::size_t l = 0; l < tensor_.order(); ++l) {
      if (l == along_) continue;
      const Level& level = tensor_.levels[l];
      result_.coords(fiber, level.mode - (level.mode > result_.mode ? 1 : 0)) =
          level.index_of(keys.field(l).get(key) + batch.low[l]);
    }
  }

  void flush() {
    const std::size_t cols = result_.values.cols();
    const std::size_t stride = padded_stride<T>(cols);
    const std::size_t fibers = starts_.size();
    starts_.push_back(static_cast<std::uint32_t>(rows_.size()));
    sums_.resize(fibers * stride);
    kernels_.sum_fibers(starts_.data(), fibers, values_.data(), rows_.data(), matrix_, stride,
                        sums_.data());
    for (std::size_t f = 0; f < fibers; ++f) {
      std::copy_n(&sums_[f * stride], cols, &result_.values(next_fiber_++, 0));
    }
    starts_.clear();
    rows_.clear();
    values_.clear();
  }

  const Bitif& tensor_;
  std::size_t along_;
  const T* matrix_;
  SemiSparseTensor<T>& result_;
  const TypedKernels<T>& kernels_ = kernels_for<T>();
  std::size_t next_fiber_ = 0;
  std::vector<std::uint32_t> starts_;
  std::vector<Index> rows_;
  std::vector<T> values_;
  Buffer<T> sums_;
};

}  // namespace

template <class T>
SemiSparseTensor<T> cpu_ttm(const Bitif& tensor, MatrixView<T> matrix, std::size_t mode,
                            int threads) {
  const std::size_t along = tensor.level_of(mode);
  const KernelTable& table = kernels();
  const std::vector<FiberBatch> batches = plan_fiber_batches(tensor, along, threads);
  std::vector<FiberSorter> sorters(static_cast<std::size_t>(threads));
  const auto for_each_sorted_batch = [&](bool with_along, const auto& body) {
    parallel_for(batches.size(), threads, [&](std::size_t b, std::size_t worker) {
      const FiberKeys keys(tensor, batches[b], along, with_along);
      with_key_words(keys.layout().words(), [&]<std::size_t Words>() {
        body(b, keys, sorters[worker].template sorted<Words>(keys, table, nullptr));
      });
    });
  };

  // Counting first costs less than copying the result, and lets one that is too large be refused.
  std::vector<std::size_t> fibers_before(batches.size() + 1);
  for_each_sorted_batch(false, [&](std::size_t b, const FiberKeys&, auto records) {
    fibers_before[b + 1] = sum_equal_keys(records);
  });
  std::partial_sum(fibers_before.begin(), fibers_before.end(), fibers_before.begin());
  const std::size_t fibers = fibers_before.back();
  const Level& level = tensor.levels[along];
  const std::size_t stride = padded_stride<T>(matrix.rows);
  require_memory(
      static_cast<double>(fibers + level.rows()) *
          static_cast<double>(stride * sizeof(T) + tensor.order() * sizeof(std::int64_t)),
      concat(fibers, " fibers of length ", matrix.rows));

  SemiSparseTensor<T> result{
      tensor.shape, mode, {fibers, tensor.order() - 1}, {fibers, matrix.rows}};
  result.shape[mode] = static_cast<Index>(matrix.rows);
  Buffer<T> padded = make_row_store<T>(level.rows() * stride);
  pad_rows(matrix.transposed(), level, padded.data(), threads);
  for_each_sorted_batch(true, [&]<std::size_t Words>(std::size_t b, const FiberKeys& keys,
                                                     std::span<Record<Words>> records) {
    FiberWriter<T>(tensor, along, padded.data(), result)
        .template write<Words>(records, keys, batches[b], fibers_before[b]);
  });
  return result;
}

template SemiSparseTensor<float> cpu_ttm(const Bitif&, MatrixView<float>, std::size_t, int);
template SemiSparseTensor<double> cpu_ttm(const Bitif&, MatrixView<double>, std::size_t, int);

}  // namespace modeweave::detail
