#include <algorithm>
#include <bit>

#include "backends/cpu/kernel_table.hpp"
#include "reference.hpp"
#include "sparse/bitif.hpp"
#include "sparse/radix_sort.hpp"
#include "sparse/validate.hpp"

namespace modeweave::testing {
namespace {

using detail::Bitif;

void expect_round_trip(const Cells& cells, const Shape& shape) {
  for (const Traversal traversal : kTraversals) {
    const SparseTensor x = to_tensor(cells, shape, {.traversal = traversal});
    EXPECT_EQ(x.shape(), shape);
    EXPECT_TRUE(to_cells(x) == cells) << "traversal " << static_cast<int>(traversal);
    detail::validate_layout(Bitif::of(x));
    EXPECT_EQ(detail::validate_blocks(Bitif::of(x), 0, Bitif::of(x).blocks(), 1), x.nnz());
  }
}

Cells full_cube(std::size_t order, Index side) {
  return random_cells(Shape(order, side), 20000, 0);
}

TEST(Storage, RandomShapesDecodeToTheirInput) {
  std::mt19937_64 random(7);
  for (std::uint64_t trial = 0; trial < 60; ++trial) {
    Shape shape(1 + random() % 8);
    for (Index& size : shape)
      size = std::max<Index>(1, static_cast<Index>(random() >> (32 + random() % 32)));
    SCOPED_TRACE(trial);
    expect_round_trip(
        random_cells(shape, random() % 1500, trial, 1 + static_cast<double>(trial % 4)), shape);
  }
}

TEST(Storage, ExtremeShapesDecodeToTheirInput) {
  expect_round_trip({}, {3, 100000, 5});
  expect_round_trip({{{2, 0, 1}, -0.5}}, {30, 4, 50000});
  expect_round_trip(random_cells(Shape(5, 65536), 3000, 1), Shape(5, 65536));
  const std::int64_t last = 0xFFFFFFFE;
  Cells corners = random_cells(Shape(8, 0xFFFFFFFF), 600, 2);
  corners[Cell(8, last)] = 1;
  corners[Cell(8, 0)] = 2;
  expect_round_trip(corners, Shape(8, 0xFFFFFFFF));
}

TEST(Storage, EveryDecoderReadsEveryWidthAndCount) {
  std::mt19937 random(1);
  for (unsigned width = 1; width <= 32; ++width) {
    for (const std::size_t count : {1U, 2U, 31U, 64U, 65U, 300U, 511U, 512U}) {
      detail::Batch input;
      input.count = count;
      for (std::size_t i = 0; i < count; ++i) {
        const auto draw = [&] { return static_cast<Index>(random() >> (32 - width)); };
        input.index[0][i] = draw();
        input.index[1][i] = i == 0 || random() % 4 == 0 ? draw() : input.index[1][i - 1];
        input.value[i] = static_cast<std::int32_t>(draw()) - (width < 32 ? 5.0 : 0.0);
      }
      detail::BlockRun run;
      run.append(input, 2, DType::float64);
      run.bytes.resize(run.bytes.size() + detail::kBlockOverread, std::byte{0xFF});
      for (const char* level : kSimdLevels) {
        const SimdCap cap(level);
        detail::Batch output;
        detail::kernels().decode(run.bytes.data(), 2, output);
        ASSERT_TRUE(output.count == count &&
                    std::equal(input.value, input.value + count, output.value) &&
                    std::equal(input.index[0], input.index[0] + count, output.index[0]) &&
                    std::equal(input.index[1], input.index[1] + count, output.index[1]))
            << level << ", width " << width << ", count " << count;
      }
    }
  }
}

TEST(Storage, ValuesTakeTheNarrowestExactType) {
  const std::vector<std::pair<std::vector<double>, int>> widths = {
      {{1, 1, 1}, 0},    {{0, 1, 3}, 2},        {{-100, 155}, 8},
      {{0.5, 3}, 32},    {{-0.0, 1}, 32},       {{0.1, 1}, 64},
      {{0x1p40, 1}, 32}, {{0x1p40 + 1, 1}, 64}, {{1e300, 5e-324}, 64}};
  for (const auto& [values, width] : widths) {
    Cells cells;
    for (const double value : values) cells[{static_cast<std::int64_t>(cells.size())}] = value;
    const SparseTensor x = to_tensor(cells, {3});
    EXPECT_EQ(Bitif::of(x).block(0).header().value_width, width) << values[0];
    EXPECT_EQ(std::bit_cast<std::uint64_t>(x.to_coo().values[0]),
              std::bit_cast<std::uint64_t>(values[0]));
    EXPECT_EQ(x.to_coo().values, values);
  }
}

TEST(Storage, HilbertOrderStepsToANeighbourEachTime) {
  for (const std::size_t order : {2U, 3U, 4U}) {
    const Index side = order == 4 ? 4 : 8;
    const auto coords =
        to_tensor(full_cube(order, side), Shape(order, side), {.traversal = Traversal::hilbert})
            .to_coo()
            .coords;
    ASSERT_EQ(coords.rows(), std::pow(side, order));
    for (std::size_t i = 1; i < coords.rows(); ++i) {
      std::int64_t distance = 0;
      for (std::size_t m = 0; m < order; ++m) distance += std::abs(coords(i, m) - coords(i - 1, m));
      ASSERT_EQ(distance, 1) << "order " << order << ", step " << i;
    }
  }
}

TEST(Storage, ZOrderInterleavesTheBits) {
  const auto coords =
      to_tensor(full_cube(2, 4), {4, 4}, {.traversal = Traversal::z}).to_coo().coords;
  for (std::int64_t i = 0; i < 16; ++i) {
    EXPECT_EQ(cell_at(coords, static_cast<std::size_t>(i)),
              (Cell{(i >> 2 & 2) | (i >> 1 & 1), (i >> 1 & 2) | (i & 1)}));
  }
}

TEST(Storage, LexicographicOrderFollowsTheModeOrder) {
  const Shape shape = {50, 60, 70};
  const auto coords = to_tensor(random_cells(shape, 30000, 1), shape,
                                {.traversal = Traversal::lexicographic, .mode_order = {2, 0, 1}})
                          .to_coo()
                          .coords;
  for (std::size_t i = 1; i < coords.rows(); ++i) {
    ASSERT_LT(std::tie(coords(i - 1, 2), coords(i - 1, 0), coords(i - 1, 1)),
              std::tie(coords(i, 2), coords(i, 0), coords(i, 1)));
  }
}

TEST(Storage, DuplicatesAreCombinedAcrossEveryChunkEdge) {
  // In order but for its repeats, which are placed on and around the edges of batches and chunks.
  for (const std::int32_t repeat : {1, 511, 512, 513, 16383, 16384, 16385}) {
    std::vector<std::int32_t> coords;
    for (std::int32_t i = 0; i < 20000; ++i) coords.push_back(i < repeat ? i : i - 1);
    std::vector<double> values(coords.size(), 1);
    values[static_cast<std::size_t>(repeat)] = 4;
    const auto build = [&](Duplicates duplicates) {
      return SparseTensor(MatrixView<std::int32_t>{coords.data(), coords.size(), 1}, values, {},
                          {duplicates, Traversal::lexicographic});
    };
    EXPECT_EQ(to_cells(build(Duplicates::sum)).at({repeat - 1}), 5);
    EXPECT_EQ(to_cells(build(Duplicates::mean)).at({repeat - 1}), 2.5);
    EXPECT_TRUE(refusal([&] {
                  build(Duplicates::error);
                }).starts_with("entry " + std::to_string(repeat) + ":"));
  }
}

TEST(Storage, BytesDoNotDependOnTheThreadCount) {
  const Shape shape = {30000, 50, 20000};
  const Cells cells = random_cells(shape, 90000, 3, 3);
  const auto stream = [&](int threads) {
    const SparseTensor x = to_tensor(cells, shape, {.threads = threads});
    const detail::SharedBytes& bytes = Bitif::of(x).stream;
    EXPECT_GT(Bitif::of(x).levels[2].stripes(), 2U);
    return std::vector(bytes.data.get(), bytes.data.get() + bytes.size);
  };
  EXPECT_TRUE(stream(1) == stream(5));
}

template <std::size_t Words>
void expect_stable_sort(std::size_t size, std::uint64_t mask, int threads,
                        std::uint64_t presorted = 0) {
  std::mt19937_64 random(size);
  std::vector<detail::Record<Words>> records(size);
  for (std::size_t i = 0; i < size; ++i) {
    for (auto& word : records[i].key) word = random() >> (random() % 3 * 20) & mask;
  }
  std::ranges::stable_sort(records, {}, [=](const auto& r) { return r.key[0] & presorted; });
  for (std::size_t i = 0; i < size; ++i) records[i].value = static_cast<double>(i);
  auto expected = records;
  std::ranges::stable_sort(expected, detail::key_less<Words>, &detail::Record<Words>::key);
  detail::radix_sort<Words>(records, std::vector<detail::Record<Words>>(size).data(), threads);
  const auto value = &detail::Record<Words>::value;
  EXPECT_TRUE(std::ranges::equal(records, expected, {}, value, value))
      << size << " records, mask " << mask;
}

TEST(RadixSort, AgreesWithAStableComparisonSort) {
  for (const std::size_t size : {0U, 1U, 25U, 700U, 70000U}) {
    for (const std::uint64_t mask : {0x0ULL, 0x7ULL, 0xF00F000FF0ULL, ~0ULL}) {
      expect_stable_sort<1>(size, mask, 1);
      expect_stable_sort<1>(size, mask, 3);
      expect_stable_sort<2>(size, mask, 2);
    }
  }
  expect_stable_sort<detail::kMaxKeyWords>(30000, 0x101, 2);
}

TEST(RadixSort, SortsKeysWhoseLowBitsAreInOrderAlready) {
  for (const std::size_t size : {700U, 70000U}) {
    for (const std::uint64_t presorted : {0x1ULL, 0xFFULL, 0xFF0ULL, 0x7FFFFULL, ~0ULL}) {
      expect_stable_sort<1>(size, 0xFFFFF, 1, presorted);
      expect_stable_sort<2>(size, 0xFFFFF, 2, presorted);
    }
  }
}

}  // namespace
}  // namespace modeweave::testing
