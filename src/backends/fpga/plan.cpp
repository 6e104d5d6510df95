#include "backends/fpga/plan.hpp"

#include <algorithm>
#include <bit>

#include "backends/fpga/numbering.hpp"
#include "backends/fpga/records.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/threads.hpp"

namespace modeweave::detail::fpga {
namespace {

constexpr std::size_t kPageWords = 4096 / sizeof(Word);

template <class Visit>
void for_each_nonzero(const Bitif& tensor, const Visit& visit) {
  Batch batch;
  for (std::size_t block = 0; block < tensor.blocks(); ++block) {
    tensor.read_entries(block, batch);
    for (std::size_t n = 0; n < batch.count; ++n) {
      visit(std::array{batch.index[0][n], batch.index[1][n], batch.index[2][n]}, batch.value[n]);
    }
  }
}

Span span_of(std::size_t at, std::size_t words) {
  if (at + words > UINT32_MAX)
    refuse("the tensor is past the accelerator's limit of 256 GiB a channel");
  return {static_cast<std::uint32_t>(at), static_cast<std::uint32_t>(words)};
}

// Which stripes of one factor a unit has on chip.
class Buffers {
 public:
  Buffers(const std::vector<Span>& stripes, bool ping_pong)
      : stripes_(stripes), ping_pong_(ping_pong) {}

  // Returns the side that holds the stripe for the unit's tile `number`, and says what to load.
  std::uint32_t hold(std::size_t stripe, std::uint32_t number, Span& load,
                     std::uint32_t& load_after) {
    std::uint32_t side = held_[1] == stripe ? 1 : 0;
    if (held_[side] != stripe) {
      side = ping_pong_ && free_after_[1] < free_after_[0] ? 1 : 0;
      held_[side] = stripe;
      load = stripes_[stripe];
      load_after = std::max(load_after, ping_pong_ ? free_after_[side] : number);
    }
    free_after_[side] = number + 1;
    return side;
  }

 private:
  const std::vector<Span>& stripes_;
  bool ping_pong_;
  std::size_t held_[2] = {SIZE_MAX, SIZE_MAX};
  std::uint32_t free_after_[2] = {};
};

// The tiles that hold nonzeros. Turning back at the end of each line makes neighbours share rows.
class Snake {
 public:
  using Tiles = std::vector<std::span<const Entry>>;

  explicit Snake(bool enabled) : enabled_(enabled) {}

  Tiles order(std::span<const Entry> sorted) {
    Tiles lines = split(sorted, &Entry::b_stripe);
    turn(lines, b_backwards_);
    Tiles tiles;
    for (const auto line : lines) {
      Tiles of_line = split(line, &Entry::c_stripe);
      turn(of_line, c_backwards_);
      tiles.insert(tiles.end(), of_line.begin(), of_line.end());
    }
    return tiles;
  }

 private:
  static Tiles split(std::span<const Entry> entries, std::uint32_t Entry::* stripe) {
    Tiles parts;
    while (!entries.empty()) {
      parts.emplace_back(entries.begin(),
                         std::ranges::upper_bound(entries, entries[0].*stripe, {}, stripe));
      entries = entries.subspan(parts.back().size());
    }
    return parts;
  }

  void turn(Tiles& tiles, bool& backwards) const {
    if (std::exchange(backwards, !backwards) && enabled_) std::ranges::reverse(tiles);
  }

  bool enabled_;
  bool b_backwards_ = false;
  bool c_backwards_ = false;
};

// Writes one unit's list of tiles, a stripe of output rows at a time.
class UnitWriter {
 public:
  UnitWriter(std::vector<Word>& words, std::size_t first_tile, const Geometry& geometry,
             const std::array<std::vector<Span>, 2>& stripes)
      : words_(words),
        last_at_(first_tile),
        ping_pong_(geometry.ping_pong),
        snake_(geometry.snake),
        b_(stripes[0], ping_pong_),
        c_(stripes[1], ping_pong_) {}

  void add_stripe(std::span<const Entry> sorted, Span sums) {
    if (sorted.empty()) return;
    std::vector<bool> started(sums.words);
    const Snake::Tiles order = snake_.order(sorted);
    for (const auto& entries : order) {
      if (tiles_ != 0) link_next();
      Tile tile;
      const std::size_t first = words_.size();
      encode_records(entries, started, words_);
      tile.records = span_of(first, words_.size() - first);
      tile.sides = ping_pong_ ? stores_ % 2 : 0;
      tile.sides |= b_.hold(entries[0].b_stripe, tiles_, tile.b, tile.load_after) << 1;
      tile.sides |= c_.hold(entries[0].c_stripe, tiles_, tile.c, tile.load_after) << 2;
      tile.compute_after = ping_pong_ && stores_ != 0 ? stores_ - 1 : stores_;
      if (&entries == &order.back()) tile.a = sums;
      words_[last_at_] = std::bit_cast<Word>(tile);
      ++tiles_;
    }
    ++stores_;
  }

  [[nodiscard]] std::size_t tiles() const { return tiles_; }

 private:
  void link_next() {
    words_[last_at_].lanes[0] = span_of(words_.size(), 1).at;
    last_at_ = words_.size();
    words_.emplace_back();
  }

  std::vector<Word>& words_;
  std::size_t last_at_;
  bool ping_pong_;
  Snake snake_;
  Buffers b_, c_;
  std::uint32_t tiles_ = 0;
  std::uint32_t stores_ = 0;
};

}  // namespace

ModePlan plan_mode(const Bitif& tensor, std::size_t mode, const Geometry& geometry,
                   const std::function<std::uint32_t(double)>& encode, int threads) {
  const double slices = 0.0 + tensor.shape[0] + tensor.shape[1] + tensor.shape[2];
  require_memory(16 * slices + 48 * static_cast<double>(tensor.nnz), "the accelerator's image");
  std::array<std::vector<std::uint64_t>, 3> counts;
  for (std::size_t m = 0; m < 3; ++m) counts[m].resize(tensor.shape[m]);
  for_each_nonzero(tensor, [&](const auto& cell, double) {
    for (std::size_t m = 0; m < 3; ++m) ++counts[m][cell[m]];
  });
  ModePlan plan;
  auto& [b, c] = plan.factor_modes = {(mode + 1) % 3, (mode + 2) % 3};
  if (tensor.shape[b] < tensor.shape[c]) std::swap(b, c);

  // A row stays in one strand, so one with too many nonzeros would leave the other strands resting.
  const std::uint64_t most =
      std::max<std::uint64_t>(32, tensor.nnz / (geometry.units * kStrands * 32));
  const Numbering sums(counts[mode], most, geometry.tile_rows, geometry.units);
  const Numbering factors[] = {{counts[b], UINT64_MAX, geometry.tile_rows, 1},
                               {counts[c], UINT64_MAX, geometry.tile_rows, 1}};
  std::vector<std::vector<Entry>> entries(sums.stripes.size());
  for_each_nonzero(tensor, [&](const auto& cell, double value) {
    const auto i = sums.place(cell[mode], --counts[mode][cell[mode]]);
    const auto j = factors[0].place(cell[plan.factor_modes[0]]);
    const auto k = factors[1].place(cell[plan.factor_modes[1]]);
    const auto row = [](Numbering::Place place) { return static_cast<std::uint16_t>(place.row); };
    entries[i.stripe].push_back({j.stripe, k.stripe, row(i), row(j), row(k), encode(value)});
  });
  parallel_for(entries.size(), threads,
               [&](std::size_t stripe, std::size_t) { std::ranges::sort(entries[stripe]); });

  std::size_t end = plan.factors_at = kPageWords;
  std::array<std::vector<Span>, 2> factor_spans;
  for (std::size_t f = 0; f < 2; ++f) {
    for (const std::vector<Index>& stripe : factors[f].stripes) {
      factor_spans[f].push_back(span_of(std::exchange(end, end + stripe.size()), stripe.size()));
      plan.factor_rows[f].insert(plan.factor_rows[f].end(), stripe.begin(), stripe.end());
    }
  }

  // Stripe s goes to unit s modulo the units, which is on channel s modulo the channels.
  plan.channels.resize(geometry.channels);
  std::vector<Span> sum_spans;
  for (std::size_t s = 0; s < entries.size(); ++s) {
    ChannelImage& image = plan.channels[s % geometry.channels];
    image.sums_at = end;
    sum_spans.push_back(span_of(end + image.sum_rows.size(), sums.stripes[s].size()));
    image.sum_rows.insert(image.sum_rows.end(), sums.stripes[s].begin(), sums.stripes[s].end());
  }
  for (ChannelImage& image : plan.channels) image.words.resize(end + image.sum_rows.size());
  for (std::size_t unit = 0; unit < geometry.units; ++unit) {
    UnitWriter writer(plan.channels[unit % geometry.channels].words, unit / geometry.channels,
                      geometry, factor_spans);
    for (std::size_t s = unit; s < entries.size(); s += geometry.units)
      writer.add_stripe(entries[s], sum_spans[s]);
    plan.tiles += writer.tiles();
  }
  return plan;
}

}  // namespace modeweave::detail::fpga
