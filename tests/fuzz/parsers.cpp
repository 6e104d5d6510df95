// libFuzzer's target for the parser that MODEWEAVE_FUZZ_FORMAT names: tns, bin or bitif.
// A tensor that is accepted must also survive the kernels, and be written and read back.
#include <cstring>

#include "io/bitif_file.hpp"
#include "io/splatt_files.hpp"
#include "io/tns_file.hpp"
#include "modeweave/modeweave.hpp"

namespace modeweave::detail {
namespace {

// Of exactly the file's size, so that the sanitizer sees any read past it.
SharedBytes as_file(std::string_view bytes) {
  const auto copy = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  return {{copy, reinterpret_cast<const std::byte*>(copy->data())}, bytes.size()};
}

// Mutations would never pass the size and the checksum by chance.
std::string sealed(std::string_view bytes) {
  constexpr std::size_t kPreamble = 24;
  std::string file(bytes);
  if (file.size() < kPreamble) return file;
  const std::uint32_t checksum = crc32(bytes.substr(kPreamble));
  const std::uint64_t size = file.size();
  std::memcpy(&file[12], &checksum, sizeof checksum);
  std::memcpy(&file[16], &size, sizeof size);
  return file;
}

Bitif parse(std::string_view format, std::string_view bytes) {
  const BuildOptions options{
      static_cast<Duplicates>(bytes.size() % 3), static_cast<Traversal>(bytes.size() % 5), {}, 1};
  if (format == "bitif") return read_bitif(as_file(sealed(bytes)), 1);
  if (format == "bin") return read_splatt_bin(as_file(bytes), options);
  TnsParser parser({}, options);
  const std::size_t chunk = bytes.size() % 2 == 0 ? bytes.size() : 23;
  for (std::size_t at = 0; at < bytes.size(); at += chunk) {
    const SharedBytes part = as_file(bytes.substr(at, chunk));
    parser.feed(bytes_of(part.data.get(), part.size));
  }
  return parser.to_tensor();
}

void use(const SparseTensor& x) {
  const Resources one{.threads = 1};
  if (x.to_coo(1).values.size() != x.nnz()) std::abort();
  const Index longest = std::ranges::max(x.shape());
  if (x.order() < 2 || longest > 20000) return;
  const std::size_t mode = x.nnz() % x.order();
  const Matrix<double> ones(longest, 1, 1);
  std::vector<MatrixView<double>> factors;
  for (const Index dimension : x.shape()) factors.push_back({ones.data(), dimension, 1});
  mttkrp(x, factors, mode, one);
  ttm(x, factors[mode].transposed(), mode, one);
  ttv<double>(x, {ones.data(), x.shape()[mode]}, mode, one);
  cp(x, 1, {.max_iters = 1, .missing = static_cast<Missing>(x.nbytes() / 4 % 2)}, one);
}

void check(std::string_view format, std::string_view bytes) {
  std::string file;
  try {
    const Bitif tensor = parse(format, bytes);
    write_bitif(tensor, [&](std::string_view part) { file += part; });
    use(Bitif::wrap(tensor));
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): a refusal is right.
  } catch (const MemoryError&) {            // NOLINT(bugprone-empty-catch)
  }
  if (!file.empty()) read_bitif(as_file(file), 1);
}

}  // namespace
}  // namespace modeweave::detail

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(const char* data,
                                                                     std::size_t size) {
  const char* format = std::getenv("MODEWEAVE_FUZZ_FORMAT");
  modeweave::detail::check(format != nullptr ? format : "tns", {data, size});
  return 0;
}
