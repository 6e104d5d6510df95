#include "backends/cpu/slice_order.hpp"

#include "backends/cpu/kernel_table.hpp"
#include "core/errors.hpp"
#include "core/flush_subnormals.hpp"
#include "core/interrupts.hpp"

namespace modeweave::detail {

std::vector<std::uint64_t> cells_in_each_row(const Bitif& tensor, std::size_t level) {
  std::vector<std::uint64_t> counts(tensor.levels[level].rows());
  alignas(64) Index rows[kBlockRoom];
  for (std::size_t number = 0; number < tensor.blocks(); ++number) {
    const BlockReader block = tensor.block(number);
    if (block.level(level).changes == 0) {
      counts[block.level(level).first] += block.count();
      continue;
    }
    block.indices(level, rows);
    for (const Index row : std::span(rows, block.count())) ++counts[row];
  }
  return counts;
}

SliceOrder::SliceOrder(std::span<const Bitif* const> tensors,
                       const std::vector<std::uint8_t>& tensor_of_row, std::size_t level,
                       int threads)
    : others_(tensors[0]->order() - 1), threads_(threads) {
  const auto is_from = [&](std::size_t source, Index row) {
    return tensor_of_row.empty() || tensor_of_row[row] == source;
  };
  const Index rows = tensors[0]->levels[level].rows();
  const std::size_t sources = tensor_of_row.empty() ? 1 : 1 + std::ranges::max(tensor_of_row);
  row_starts_.assign(std::size_t{rows} + 1, 0);
  for (std::size_t source = 0; source < sources; ++source) {
    const std::vector<std::uint64_t> counts = cells_in_each_row(*tensors[source], level);
    for (Index row = 0; row < rows; ++row)
      row_starts_[row + 1] += is_from(source, row) ? counts[row] : 0;
  }
  std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
  cut_ranges();

  parallel_for(ranges_.size(), threads, [&](std::size_t number, std::size_t /*worker*/) {
    Range& range = ranges_[number];
    const std::uint64_t first = row_starts_[range.first_row];
    const std::size_t count = row_starts_[range.end_row] - first;
    std::vector<std::uint64_t> next(&row_starts_[range.first_row], &row_starts_[range.end_row]);
    Matrix<Index> indices(others_, count + kBlockRoom);
    Buffer<double> values(count + kBlockRoom);
    Batch batch;
    for (std::size_t source = 0; source < sources; ++source) {
      const Bitif& tensor = *tensors[source];
      const Level& target = tensor.levels[level];
      for (std::size_t block = 0; block < tensor.blocks(); ++block) {
        const LevelHeader header = tensor.block(block).level(level);
        const std::size_t stripe = target.stripe_of(header.first);
        const bool is_one_row = header.changes == 0;
        if ((is_one_row ? header.first : target.stripe_starts[stripe]) >= range.end_row ||
            (is_one_row ? header.first + 1 : target.stripe_starts[stripe + 1]) <= range.first_row)
          continue;
        kernels().decode(tensor.block_data(block), tensor.order(), batch);
        Index chosen[kBlockRoom];
        std::size_t taken = 0;
        for (std::size_t i = 0; i < batch.count; ++i) {
          chosen[taken] = static_cast<Index>(i);
          taken += batch.index[level][i] - range.first_row < next.size() ? 1 : 0;
        }
        for (const Index i : std::span(chosen, taken)) {
          const Index row = batch.index[level][i];
          if (!is_from(source, row)) continue;
          const std::size_t place = next[row - range.first_row]++ - first;
          for (std::size_t other = 0; other < others_; ++other)
            indices(other, place) = batch.index[other + (other < level ? 0 : 1)][i];
          values[place] = batch.value[i];
        }
      }
    }
    range.cells.reserve(count, others_);
    for (std::size_t at = 0; at < count; at += kBlockCapacity) {
      LevelArrays arrays{};
      for (std::size_t other = 0; other < others_; ++other) arrays[other] = &indices(other, at);
      range.cells.append(arrays, others_, {&values[at], std::min(kBlockCapacity, count - at)},
                         DType::float64);
    }
    range.cells.bytes.resize(range.cells.bytes.size() + kBlockOverread);
  });
}

// Sorting a range holds it unpacked, and may decode the whole tensor. So they are neither large
// nor many.
void SliceOrder::cut_ranges() {
  constexpr std::uint64_t kCellsAsDearAsARow = 16;
  constexpr std::uint64_t kCellsInCache = 1 << 19;
  constexpr std::uint64_t kManyRanges = 24;
  const auto rows = static_cast<Index>(row_starts_.size() - 1);
  const auto work_before = [&](Index row) { return row_starts_[row] + kCellsAsDearAsARow * row; };
  const std::uint64_t total = work_before(rows);
  const std::uint64_t count = round_up(
      std::clamp<std::uint64_t>(total / kCellsInCache, 1, kManyRanges), band_slots(threads_));
  for (Index row = 0, first = 0; row < rows; ++row) {
    if (work_before(row + 1) * count < (ranges_.size() + 1) * total && row + 1 < rows) continue;
    ranges_.push_back({first, row + 1, {}});
    first = row + 1;
  }
}

void SliceOrder::sum(double scale, const SliceWork& work, const BandVisitor& visit) const {
  require_memory(static_cast<double>(threads_) *
                     static_cast<double>(work.row_size * sizeof(double) + work.scratch_bytes),
                 "the sums of one slice for each thread");
  const std::size_t slots = std::min(band_slots(threads_), ranges_.size());
  parallel_for(slots, threads_, [&](std::size_t slot, std::size_t /*worker*/) {
    const FlushSubnormals flush;
    for (std::size_t number = slot; number < ranges_.size(); number += slots)
      sum_range(ranges_[number], slot, scale, work, visit);
  });
}

void SliceOrder::sum_range(const Range& range, std::size_t slot, double scale,
                           const SliceWork& work, const BandVisitor& visit) const {
  constexpr std::size_t kBandBytes = 16 << 10;
  constexpr std::size_t kBlocksBetweenInterrupts = 32;
  const std::size_t height = ceil_div(kBandBytes, work.row_size * sizeof(double));
  Buffer<double> sums(height * work.row_size);
  Buffer<std::byte> scratch(work.scratch_bytes, std::byte{0});
  Batch batch;
  const std::byte* block = range.cells.bytes.data();
  std::size_t blocks = 0;
  std::size_t used = 0;
  SlicePiece piece{};
  for (std::size_t first = range.first_row; first < range.end_row; first += height) {
    const Rows<double> band{sums.data(), std::min(height, range.end_row - first), work.row_size};
    std::fill_n(band.data, band.count * band.stride, 0.0);
    for (piece.own_row = first; piece.own_row < first + band.count; ++piece.own_row) {
      std::uint64_t left = row_starts_[piece.own_row + 1] - row_starts_[piece.own_row];
      for (; left != 0; left -= piece.count, used += piece.count) {
        if (used == batch.count) {
          if (blocks % kBlocksBetweenInterrupts == 0) check_interrupt();
          kernels().decode(block, others_, batch);
          for (double& value : std::span(batch.value, batch.count)) value *= scale;
          block += range.cells.sizes[blocks++];
          used = 0;
        }
        for (std::size_t other = 0; other < others_; ++other)
          piece.rows[other] = batch.index[other] + used;
        piece.values = batch.value + used;
        piece.count = std::min<std::uint64_t>({left, kSlicePiece, batch.count - used});
        piece.following = batch.count - used - piece.count;
        work.add(piece, scratch.data(), band[piece.own_row - first]);
      }
    }
    visit({slot, first, band});
  }
}

}  // namespace modeweave::detail
