#include "sparse/format_sizes.hpp"

#include <algorithm>

#include "sparse/build.hpp"

namespace modeweave::detail {
namespace {

// The tensor's pattern, without the low `dropped[mode]` bits of each index.
class CoarseSource final : public EntrySource {
 public:
  CoarseSource(const Bitif& tensor, std::vector<unsigned> dropped)
      : fine_(tensor), dropped_(std::move(dropped)) {
    size = tensor.nnz;
    for (std::size_t mode = 0; mode < tensor.order(); ++mode) {
      shape.push_back(coarse(tensor.shape[mode] - 1, mode) + 1);
    }
  }

  void read(std::uint64_t first, Batch& batch) const override {
    fine_.read(first, batch);
    std::fill_n(batch.value, batch.count, 0.0);
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      for (Index& index : std::span(batch.index[mode], batch.count)) index = coarse(index, mode);
    }
  }

 private:
  [[nodiscard]] Index coarse(std::uint64_t index, std::size_t mode) const {
    return static_cast<Index>(index >> dropped_[mode]);
  }

  BitifSource fine_;
  std::vector<unsigned> dropped_;
};

}  // namespace

IndexBytes index_bytes(const Bitif& tensor, int threads) {
  const std::size_t order = tensor.order();
  const auto distinct_cells = [&](const std::vector<unsigned>& dropped) {
    CoarseSource source(tensor, dropped);
    return build(source, {.traversal = Traversal::lexicographic, .threads = threads}).nnz;
  };
  IndexBytes bytes{tensor.nbytes() - tensor.value_bytes(), 4 * order * tensor.nnz, 4 * tensor.nnz,
                   order * tensor.nnz};
  bytes.hicoo += (8 + 4 * order) * distinct_cells(std::vector<unsigned>(order, 7));
  std::vector<unsigned> dropped(order, 32);
  const ModeOrder modes = shortest_first(tensor.shape);
  for (std::size_t level = 0; level + 1 < order; ++level) {
    dropped[modes[level]] = 0;
    bytes.csf += 8 * distinct_cells(dropped);
  }
  return bytes;
}

}  // namespace modeweave::detail
