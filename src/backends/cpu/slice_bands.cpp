#include "backends/cpu/slice_bands.hpp"

#include <cmath>
#include <numeric>

#include "backends/cpu/kernel_table.hpp"
#include "core/errors.hpp"
#include "core/flush_subnormals.hpp"
#include "core/interrupts.hpp"

namespace modeweave::detail {
namespace {

// Each band decodes its whole stripe again, so bands are as large as the last cache can hold.
constexpr std::size_t kBandBytes = std::size_t{4} << 20;
// Nonzeros that are grouped by slice at once.
constexpr std::size_t kChunk = 16384;

struct Band {
  std::size_t stripe;
  Index first_row;
  Index rows;
};

class BandWorker {
 public:
  BandWorker(const Bitif& tensor, double scale, std::size_t level, const SliceWork& work)
      : tensor_(tensor),
        scale_(scale),
        level_(level),
        work_(work),
        room_(std::min<std::size_t>(kChunk, tensor.nnz) + kBlockCapacity),
        rows_(2 * tensor.order(), room_),
        values_(2, room_),
        scratch_(work.scratch_bytes, std::byte{0}) {}

  Rows<double> sum(const Band& band, std::span<const std::size_t> blocks) {
    sums_.assign(band.rows * work_.row_size, 0.0);
    for (const std::size_t block : blocks) {
      collect(band, block);
      if (held_ >= kChunk) add_chunk(band);
    }
    add_chunk(band);
    return {sums_.data(), band.rows, work_.row_size};
  }

 private:
  void collect(const Band& band, std::size_t block) {
    kernels_.decode(tensor_.block_data(block), tensor_.order(), batch_);
    Index chosen[kBlockRoom];
    std::size_t count = 0;
    for (std::size_t i = 0; i < batch_.count; ++i) {
      chosen[count] = static_cast<Index>(i);
      count += batch_.index[level_][i] - band.first_row < band.rows ? 1 : 0;
    }
    for (std::size_t l = 0; l < tensor_.order(); ++l) {
      Index* const out = &rows_(l, held_);
      for (std::size_t i = 0; i < count; ++i) out[i] = batch_.index[l][chosen[i]];
    }
    double* const values = &values_(0, held_);
    for (std::size_t i = 0; i < count; ++i) values[i] = batch_.value[chosen[i]] * scale_;
    held_ += count;
  }

  // A stable counting sort, from the first halves of rows_ and values_ into the second.
  void group_by_slice(const Band& band) {
    Index* const places = &rows_(level_, 0);
    ends_.assign(band.rows + 1, 0);
    for (std::size_t i = 0; i < held_; ++i) ++ends_[places[i] - band.first_row + 1];
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    for (std::size_t i = 0; i < held_; ++i) places[i] = ends_[places[i] - band.first_row]++;
    for (std::size_t l = 0; l < tensor_.order(); ++l) {
      const Index* const in = &rows_(l, 0);
      Index* const out = &rows_(tensor_.order() + l, 0);
      for (std::size_t i = 0; l != level_ && i < held_; ++i) out[places[i]] = in[i];
    }
    for (std::size_t i = 0; i < held_; ++i) values_(1, places[i]) = values_(0, i);
  }

  void add_chunk(const Band& band) {
    check_interrupt();
    group_by_slice(band);
    SlicePiece piece{};
    for (std::size_t row = 0, first = 0; row < band.rows; ++row) {
      for (; first < ends_[row]; first += piece.count) {
        for (std::size_t other = 0; other + 1 < tensor_.order(); ++other)
          piece.rows[other] = &rows_(tensor_.order() + other + (other < level_ ? 0 : 1), first);
        piece.own_row = band.first_row + row;
        piece.values = &values_(1, first);
        piece.count = std::min(kSlicePiece, ends_[row] - first);
        work_.add(piece, scratch_.data(), &sums_[row * work_.row_size]);
      }
    }
    held_ = 0;
  }

  Batch batch_;
  const KernelTable& kernels_ = kernels();
  const Bitif& tensor_;
  double scale_;
  std::size_t level_;
  const SliceWork& work_;
  std::size_t room_;
  std::size_t held_ = 0;
  Matrix<Index> rows_;
  Matrix<double> values_;
  std::vector<Index> ends_;
  Buffer<std::byte> scratch_;
  Buffer<double> sums_;
};

}  // namespace

void sum_slice_bands(const Bitif& tensor, double scale, std::size_t level, const SliceWork& work,
                     int threads, const BandVisitor& visit) {
  const std::size_t slots = band_slots(threads);
  require_memory(static_cast<double>(threads) *
                     static_cast<double>(work.row_size * sizeof(double) + work.scratch_bytes),
                 "the sums of one slice for each thread");
  const Level& target = tensor.levels[level];
  std::vector<std::vector<std::size_t>> blocks(target.stripes());
  for (std::size_t b = 0; b < tensor.blocks(); ++b)
    blocks[target.stripe_of(tensor.block(b).level(level).first)].push_back(b);

  std::vector<Band> bands;
  for (std::size_t stripe = 0; stripe < target.stripes(); ++stripe) {
    const std::size_t for_threads = blocks[stripe].size() * static_cast<std::size_t>(threads) /
                                    std::max<std::size_t>(tensor.blocks(), 16);
    const std::size_t rows = target.stripe_rows(stripe);
    const std::size_t for_memory = ceil_div(rows * work.row_size * sizeof(double), kBandBytes);
    const std::size_t height = ceil_div(rows, std::max(for_threads, for_memory));
    for (std::size_t first = 0; first < rows; first += height) {
      bands.push_back({stripe, static_cast<Index>(target.stripe_starts[stripe] + first),
                       static_cast<Index>(std::min(height, rows - first))});
    }
  }
  parallel_for(std::min(slots, bands.size()), threads, [&](std::size_t slot, std::size_t) {
    const FlushSubnormals flush;
    BandWorker worker(tensor, scale, level, work);
    for (std::size_t b = slot; b < bands.size(); b += slots)
      visit({slot, bands[b].first_row, worker.sum(bands[b], blocks[bands[b].stripe])});
  });
}

}  // namespace modeweave::detail
