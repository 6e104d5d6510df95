#include "sparse/cell_sums.hpp"

#include "reference.hpp"
#include "sparse/label_codes.hpp"

namespace modeweave::testing {
namespace {

TEST(CellSums, AgreeWithAMapAcrossBatchesAndMergedCodes) {
  // Codes run from -50, and each pair of them stands for one index.
  std::vector<std::int64_t> halved(100);
  for (std::size_t code = 0; code < halved.size(); ++code)
    halved[code] = static_cast<std::int64_t>(code / 2);
  for (const bool averages : {false, true}) {
    std::mt19937 random(1);
    detail::CellSums sums(2, averages);
    Cells expected;
    Cells counts;
    for (const std::size_t size : {0, 7, averages ? 20000 : 60000, 3000}) {
      std::array<std::vector<std::int32_t>, 2> codes;
      std::vector<double> values;
      while (values.size() < size) {
        Cell cell;
        for (auto& column : codes) {
          const auto place = static_cast<std::int32_t>(random() % halved.size());
          column.push_back(place - 50);
          cell.push_back(place / 2);
        }
        expected[cell] += values.emplace_back(1 + random() % 9);
        ++counts[cell];
      }
      sums.add({codes[0], codes[1]}, values);
    }
    const Cells found = to_cells(detail::Bitif::wrap(
        sums.to_tensor({{-50, halved}, {-50, halved}}, {50, 50}, DType::float64, {})));
    ASSERT_EQ(found.size(), expected.size());
    for (const auto& [cell, sum] : expected)
      EXPECT_DOUBLE_EQ(found.at(cell), averages ? sum / counts[cell] : sum);
  }
}

TEST(CellSums, EntriesWithoutValuesCountOneWhetherOrNotTheyAreMerged) {
  const std::vector<std::int64_t> indices{0, 1};
  for (const std::size_t size : {3, 100000}) {
    detail::CellSums sums(2, false);
    const std::vector<std::int32_t> zeros(size, 0);
    const std::vector<std::int32_t> one{1};
    sums.add({zeros, zeros}, {});
    sums.add({one, one}, std::vector{2.5});
    sums.add({one, one}, {});
    const Cells expected{{{0, 0}, static_cast<double>(size)}, {{1, 1}, 3.5}};
    EXPECT_EQ(to_cells(detail::Bitif::wrap(
                  sums.to_tensor({{0, indices}, {0, indices}}, {2, 2}, DType::float64, {}))),
              expected);
  }
}

TEST(LabelCodes, NumberLabelsAsTheyFirstAppear) {
  std::mt19937 random(1);
  detail::LabelCodes codes;
  std::map<std::string, std::size_t> expected;
  for (const char kind : {'a', 'b', 'a'}) {
    std::string bytes;
    std::vector<std::int64_t> offsets{0};
    detail::LabelCodes::Coded wanted;
    for (std::int64_t row = 0; row < 9000; ++row) {
      // Some differ only in their length, and some only after a long prefix.
      std::string label(random() % 20, '\0');
      label += std::to_string(random() % 300).substr(random() % 2);
      const auto [place, is_new] = expected.emplace(kind + label, expected.size());
      wanted.codes.push_back(static_cast<std::int32_t>(place->second));
      if (is_new) wanted.firsts.push_back(row);
      offsets.push_back(std::ssize(bytes += label));
    }
    const auto found = codes.add(bytes, offsets, kind);
    EXPECT_EQ(found.codes, wanted.codes);
    EXPECT_EQ(found.firsts, wanted.firsts);
  }
  EXPECT_THROW(codes.add("ab", std::vector<std::int64_t>{0, 3}, 'a'), std::exception);
}

}  // namespace
}  // namespace modeweave::testing
