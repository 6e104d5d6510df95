#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "io/bitif_file.hpp"
#include "io/crc32.hpp"
#include "io/tns_file.hpp"
#include "reference.hpp"

namespace modeweave::testing {
namespace {

using detail::Bitif;

SparseTensor parse(std::string_view text, std::size_t chunk) {
  detail::TnsParser parser({}, {.threads = 3});
  for (std::size_t at = 0; at < text.size(); at += chunk) {
    const std::string own_copy(text.substr(at, chunk));  // Lets the sanitizer see overruns.
    parser.feed(own_copy);
  }
  return Bitif::wrap(parser.to_tensor());
}

template <class Writer>
std::string written(const SparseTensor& x, const Writer& writer) {
  std::string bytes;
  writer(Bitif::of(x), [&](std::string_view part) { bytes += part; });
  return bytes;
}

// From a buffer of exactly the file's size, so that the sanitizer sees any read past it.
SparseTensor open_bitif(const std::string& file) {
  const auto bytes = std::make_shared<std::vector<std::byte>>(file.size());
  std::memcpy(bytes->data(), file.data(), file.size());
  return Bitif::wrap(detail::read_bitif({{bytes, bytes->data()}, file.size()}, 1));
}

TEST(Files, EachFormatReadsBackWhatItWrote) {
  const Shape shape = {9000, 7, 20000};
  const Cells cells = random_cells({8000, 7, 19000}, 12000, 1, 2);
  for (const char* name : {"modeweave-test.tns", "modeweave-test.bin", "modeweave-test.bitif"}) {
    const auto path =
        std::filesystem::path(::testing::TempDir()) / (std::to_string(getpid()) + name);
    write(to_tensor(cells, shape), path);
    for (const Traversal traversal : {Traversal::automatic, Traversal::z}) {
      const SparseTensor x = read(path, {.build = {.traversal = traversal}});
      EXPECT_EQ(x.shape(), shape) << name;
      EXPECT_TRUE(to_cells(x) == cells) << name;
    }
    std::filesystem::remove(path);
  }
}

TEST(Tns, ChunkEdgesChangeNothing) {
  const std::string text =
      "# title\r\n3 3\r\n4 5 6\r\n1 2 3 0.5\r\n\r\n4,5,6,-2e3\n% note\n2\t2\t2\t7";
  for (std::size_t chunk = 1; chunk <= text.size(); ++chunk) {
    EXPECT_EQ(to_cells(parse(text, chunk)),
              (Cells{{{0, 1, 2}, 0.5}, {{3, 4, 5}, -2000}, {{1, 1, 1}, 7}}));
  }
}

TEST(Tns, ErrorsNameTheirLineWhicheverThreadFindsThem) {
  std::string text = "2\n9 9\n";
  for (int line = 0; line < 30000; ++line) text += "1 2 3.5\n\n# note\n";
  for (const char* bad : {"1 -2 1\n", "1 10 1\n", "1 1\n", "1 1 nan\n"}) {
    const std::string message = refusal([&] { parse(text + bad + text.substr(6), 300000); });
    EXPECT_TRUE(message.starts_with("line 90003: ")) << message;
  }
}

TEST(Bitif, EveryTruncationAndFlippedByteIsRefused) {
  const std::string file =
      written(to_tensor(random_cells({5000, 9}, 40, 1), {5000, 9}), detail::write_bitif);
  for (std::size_t at = 1; at < file.size(); ++at) {
    EXPECT_THROW(open_bitif(file.substr(0, at)), std::invalid_argument) << at;
    std::string flipped = file;
    flipped[at] ^= 4;
    EXPECT_THROW(open_bitif(flipped), std::invalid_argument) << at;
  }
}

TEST(Bitif, DamageUnderAValidChecksumIsRefusedOrStaysInsideTheShape) {
  const Shape shape = {5000, 9, 30};
  Cells cells = random_cells(shape, 60, 1, 3);
  for (auto& [cell, value] : cells) value = std::round(9 * value);
  const std::string file = written(to_tensor(cells, shape), detail::write_bitif);
  const Factors<double> factors(shape, 2, 1);
  int refused = 0;
  for (std::size_t bit = std::size_t{24} * 8; bit < file.size() * 8; ++bit) {
    std::string damaged = file;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    const std::uint32_t checksum = detail::crc32(std::string_view(damaged).substr(24));
    std::memcpy(&damaged[12], &checksum, sizeof checksum);
    try {
      const SparseTensor x = open_bitif(damaged);
      const auto coords = x.to_coo(1).coords;
      for (std::size_t i = 0; i < 3 * coords.rows(); ++i)
        ASSERT_LT(coords.data()[i], x.shape()[i % 3]);
      if (x.shape() == shape) mttkrp(x, factors.views, 1, {.threads = 1});
    } catch (const std::invalid_argument&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace modeweave::testing
