#include "backends/fpga/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/threads.hpp"

namespace modeweave::detail::fpga {
namespace {

constexpr std::size_t kPageWords = 4096 / sizeof(Word);

// For each nonzero, in order of `mode`: its index in each mode, and then its value's bits.
Matrix<std::uint32_t> sorted_nonzeros(const Bitif& tensor, std::size_t mode,
                                      const std::function<std::uint32_t(double)>& encode) {
  std::vector<std::size_t> starts(tensor.shape[mode] + std::size_t{1});
  Batch batch;
  for (std::size_t block = 0; block < tensor.blocks(); ++block) {
    tensor.read_entries(block, batch);
    for (std::size_t n = 0; n < batch.count; ++n) ++starts[batch.index[mode][n] + std::size_t{1}];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Matrix<std::uint32_t> nonzeros(tensor.nnz, tensor.order() + 1);
  for (std::size_t block = 0; block < tensor.blocks(); ++block) {
    tensor.read_entries(block, batch);
    for (std::size_t n = 0; n < batch.count; ++n) {
      std::uint32_t* const out = &nonzeros(starts[batch.index[mode][n]]++, 0);
      for (std::size_t m = 0; m < tensor.order(); ++m) out[m] = batch.index[m][n];
      out[tensor.order()] = encode(batch.value[n]);
    }
  }
  return nonzeros;
}

// Units take turns at equal stretches of the nonzeros, so each gets both heavy and light slices.
UnitWork work_for(std::size_t unit, std::size_t units, const Matrix<std::uint32_t>& nonzeros,
                  const Shape& shape, std::size_t mode) {
  // The longest modes share a nonzero's first record, which decides its stripes.
  ModeOrder others = shortest_first(shape);
  std::erase(others, mode);
  std::ranges::reverse(others);
  UnitWork work;
  work.links = ceil_div(others.size(), 2);
  std::vector<std::vector<std::uint32_t>> numbers(2 *
                                                  work.links);  // From 1, of the rows met so far.
  for (std::size_t f = 0; f < numbers.size(); ++f)
    numbers[f].resize(f < others.size() ? shape[others[f]] : 1);

  const std::size_t stretches = 8 * units;
  for (std::size_t stretch = unit; stretch < stretches; stretch += units) {
    const std::size_t end = nonzeros.rows() * (stretch + 1) / stretches;
    for (std::size_t n = nonzeros.rows() * stretch / stretches; n < end; ++n) {
      work.outputs.push_back(nonzeros(n, mode));
      work.values.push_back(nonzeros(n, shape.size()));
      for (std::size_t f = 0; f < numbers.size(); ++f) {
        const FactorRow row = f < others.size() ? FactorRow{static_cast<std::uint32_t>(others[f]),
                                                            nonzeros(n, others[f])}
                                                : FactorRow{};
        UnitWork::Side& side = work.sides[f % 2];
        std::uint32_t& number = numbers[f][row.index];
        if (number == 0) {
          side.rows.push_back(row);
          side.uses.push_back(0);
          number = static_cast<std::uint32_t>(side.rows.size());
        }
        ++side.uses[number - 1];
        side.operands.push_back(number - 1);
      }
    }
  }
  return work;
}

Span span_of(std::size_t at, std::size_t words) {
  if (at + words + kBurstWords > UINT32_MAX)
    refuse("the tensor is past the accelerator's limit of 256 GiB a channel");
  return {static_cast<std::uint32_t>(at), static_cast<std::uint32_t>(ceil_div(words, kBurstWords))};
}

Span append_stream(const std::vector<std::uint32_t>& items, std::vector<Word>& words) {
  const Span span = span_of(words.size(), ceil_div(items.size(), kLanes));
  words.resize(words.size() + span.bursts * kBurstWords);
  if (!items.empty()) std::memcpy(&words[span.at], items.data(), items.size() * sizeof(items[0]));
  return span;
}

ChannelImage image_of(std::span<UnitPlan> units) {
  ChannelImage image;
  image.rows_at = kPageWords;
  for (UnitPlan& unit : units) {
    for (std::size_t n = 0; n < unit.fetches.size(); n += 2)
      unit.fetches[n] += static_cast<std::uint32_t>(image.rows_at + image.rows.size());
    image.rows.insert(image.rows.end(), unit.rows.begin(), unit.rows.end());
    image.rows.resize(round_up(image.rows.size(), kPageWords));
  }
  image.sums_at = image.rows_at + image.rows.size();
  std::vector<Span> sums;
  for (const UnitPlan& unit : units) {
    sums.push_back(span_of(image.sums_at + image.sum_rows.size(), unit.sum_rows.size()));
    image.sum_rows.insert(image.sum_rows.end(), unit.sum_rows.begin(), unit.sum_rows.end());
    image.sum_rows.resize(round_up(image.sum_rows.size(), kBurstWords), ChannelImage::kNoRow);
  }
  image.words.resize(image.sums_at + image.sum_rows.size());
  for (std::size_t n = 0; n < units.size(); ++n) {
    const Header header{append_stream(units[n].fetches, image.words),
                        append_stream(units[n].records, image.words),
                        append_stream(units[n].values, image.words), sums[n]};
    image.words[n] = std::bit_cast<Word>(header);
  }
  return image;
}

}  // namespace

ModePlan plan_mode(const Bitif& tensor, std::size_t mode, const Geometry& geometry,
                   const std::function<std::uint32_t(double)>& encode, int threads) {
  const double slices = std::accumulate(tensor.shape.begin(), tensor.shape.end(), 0.0);
  const double operands = static_cast<double>(tensor.nnz) * static_cast<double>(tensor.order());
  require_memory((8.0 + 4 * threads) * slices + 32 * operands, "the accelerator's image");
  if (operands >= static_cast<double>(geometry.units) * UINT32_MAX)
    refuse("the tensor is past the accelerator's limit of 2^32 indices a unit");
  const Matrix<std::uint32_t> nonzeros = sorted_nonzeros(tensor, mode, encode);
  std::vector<UnitPlan> units(geometry.units);
  parallel_for(units.size(), threads, [&](std::size_t unit, std::size_t) {
    units[unit] = plan_unit(work_for(unit, units.size(), nonzeros, tensor.shape, mode), geometry);
  });
  ModePlan plan;
  for (const UnitPlan& unit : units) plan.tiles += unit.tiles;
  const std::size_t sharing = geometry.units / geometry.channels;
  for (std::size_t first = 0; first < units.size(); first += sharing)
    plan.channels.push_back(image_of(std::span(units).subspan(first, sharing)));
  return plan;
}

}  // namespace modeweave::detail::fpga
